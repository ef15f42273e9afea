"""One model with all of a user's choices, ready to run on files."""

from collections.abc import Sequence

from lucilite.interpreter.api import Interpreter
from lucilite.interpreter.inputs.base import InputFile, InputOptions, Report
from lucilite.interpreter.inputs.feed import read_feed
from lucilite.interpreter.outputs.result import OutputOptions, Result, ResultMaker
from lucilite.interpreter.ports import FREE, EntryPoint


class Job:
    """It can be pickled for a worker, and copied for a thread. It runs one item at a time."""

    def __init__(
        self,
        interpreter: Interpreter,
        entry: EntryPoint,
        input_options: InputOptions,
        output_options: OutputOptions,
    ) -> None:
        self.interpreter = interpreter
        self.entry = entry
        self.input_options = input_options
        self.output_options = output_options
        self._maker = ResultMaker(entry, output_options)

    def check_model(self) -> None:
        """Refuse a model that no input could run, before any input gets the blame."""
        self.interpreter._runtime.check(self.entry.subgraph)

    def prepare(self) -> None:
        """Where no shape depends on the inputs, plan now: a failure is then told only once."""
        ports = self.entry.inputs
        if all(port.shape and FREE not in port.shape for port in ports):
            shapes = [port.shape for port in ports]
            self.interpreter._runtime.output_shapes(self.entry.subgraph, shapes)

    def run(self, files: Sequence[InputFile], report: Report) -> Result:
        """Every sample starts from a blank state. The windows of one sound share theirs."""
        feed = read_feed(self.entry, files, self.input_options, report)
        runtime, calls = self.interpreter._runtime, []
        for position, inputs in enumerate(feed.calls):
            if position == 0 or not feed.are_windows:
                runtime.resources.clear()
                self.interpreter.reset_all_variables()
            calls.append(runtime.call(self.entry.subgraph, inputs))
        return self._maker.result(feed, calls, report)

    def dump(self, files: Sequence[InputFile], path: str, report: Report) -> None:
        """Write every tensor of the first call."""
        from lucilite.interpreter.validation.dumps import dump_call

        calls = read_feed(self.entry, files, self.input_options, lambda _: None).calls
        if len(calls) > 1:
            report(f"the dump holds the first of {len(calls)} calls")
        dump_call(path, self.entry, calls[0], self.interpreter._runtime.settings)
