"""Decide whether the calls form one stream, and which outputs are fed back as its state."""

import re
from collections import defaultdict
from collections.abc import Sequence

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.shapes import fits_signature
from lucilite.models.element_type import Array
from lucilite.models.errors import shell_quoted
from lucilite.models.graph import Model
from lucilite.tools.errors import UnclearModelError
from lucilite.tools.inputs.base import InputOptions, StepLogger
from lucilite.tools.inputs.casting import from_real
from lucilite.tools.inputs.feed import Feed
from lucilite.tools.ports import EntryPoint, Port, find_port, listed

Links = dict[Port, Port]  # For each input that holds state, the output with its next value.

NO_STATE = "none"
_DIRECTION = re.compile(
    r"(?<![a-z])(in|out|input|output|new|next|old|prev|past|present)(?![a-z])|\W|_"
)


def named_links(entry: EntryPoint, options: InputOptions) -> Links:
    """Parse the values of `--state`. Names may hold "=", and an output may be given by position."""
    links: Links = {}
    for word in (word for word in options.state if word != NO_STATE):
        if options.rows == "samples":
            raise UsageError("--state carries state from row to row, and --rows samples resets it")
        splits = ((word[:at], word[at + 1 :]) for at, mark in enumerate(word) if mark == "=")
        pairs = [(entry.find_output(old), find_port(entry.inputs, new)) for old, new in splits]
        if not (found := {port: output for output, port in pairs if output and port}):
            raise UsageError(
                f"--state takes OUTPUT=INPUT, not {word!r}; the outputs are "
                f"{listed(entry.outputs)}, and the inputs {listed(entry.inputs)}"
            )
        links |= found
    return links


def stream_links(
    entry: EntryPoint,
    feed: Feed,
    outputs: Sequence[Array],
    options: InputOptions,
    report: StepLogger,
) -> Links | None:
    """The links, or None if the calls are separate samples. `outputs` are the first call's."""
    if options.rows == "samples":
        return None
    links = named_links(entry, options)
    if varying := [port for port in links if port not in feed.held]:
        raise UsageError(f"--state feeds input {varying[0]}, which has a value for each call")
    candidates, doubtful = _state_candidates(entry, feed, outputs, links)
    candidates = {} if NO_STATE in options.state else candidates
    if not (feed.are_windows or options.rows or links):
        if candidates or _has_variables(entry.model):
            raise UnclearModelError.of(
                f"the model may keep state, and there are {len(feed.calls)} rows",
                "--rows stream" if candidates or is_streaming(entry.model) else "--rows samples",
                "'stream' carries the state from row to row, and 'samples' resets it",
            )
        return None
    links |= _pair(candidates, doubtful, feed)
    for port, output in links.items():
        report(f"fed output {output.name!r} back into input {port.name!r}")
    return links


def fed_back(
    entry: EntryPoint, links: Links, inputs: list[Array], outputs: list[Array]
) -> list[Array]:
    """A call's inputs, with the state that the call before it left."""
    results = dict(zip(entry.outputs, outputs, strict=True))
    return [
        _as_input(results[links[port]], links[port], port, array) if port in links else array
        for port, array in zip(entry.inputs, inputs, strict=True)
    ]


def _as_input(state: Array, output: Port, port: Port, initial: Array) -> Array:
    fits = fits_signature(state.shape, port.shape)
    if not (fits or state.size == initial.size):
        raise UsageError(f"output {output.name!r} is {list(state.shape)}, unlike input {port}")
    state = state if fits else state.reshape(initial.shape)
    if state.dtype == initial.dtype and output.tensor.quantization == port.tensor.quantization:
        return state
    return from_real(output.real(state), port, lambda _: None, may_clamp=True)


def _state_candidates(
    entry: EntryPoint, feed: Feed, outputs: Sequence[Array], linked: Links
) -> tuple[dict[Port, list[Port]], set[Port]]:
    """For each input that has one value for all calls, the outputs that could replace it.
    Also the doubtful outputs, which may be the model's result or fit only after a conversion."""
    exact, similar, taken = defaultdict(list), defaultdict(list), set(linked.values())
    kinds = {x: (a.dtype, a.shape) for x, a in zip(entry.inputs, feed.calls[0], strict=True)}
    held_kinds, doubtful = {kinds[port] for port in feed.held}, set(entry.outputs)
    for output, array in zip(entry.outputs, outputs, strict=True):
        if output not in taken and output.index not in entry.graph.inputs:
            exact[kind := (array.dtype, array.shape)].append(output)
            if kind not in held_kinds:
                similar[output.holds_reals, array.size].append(output)
            elif len(entry.outputs) > 1:
                doubtful.remove(output)
    varying = {kind for port, kind in kinds.items() if port not in feed.held}
    results = {exact[kind][0] for kind in varying if len(exact[kind]) == 1}
    candidates = {}
    for port, array in zip(entry.inputs, feed.calls[0], strict=True):
        fitting = exact[kinds[port]]
        if not fitting and (array.size > 1 or port in feed.filled):  # A file's scalar is a setting.
            fitting = similar[port.holds_reals, array.size]
        # In ADD(rows, offset), the output is shaped like the offset but does not replace it.
        is_operand = port not in feed.filled and results.intersection(fitting)
        if port in feed.held and port not in linked and fitting and not is_operand:
            candidates[port] = fitting
    return candidates, doubtful | results


def _pair(candidates: dict[Port, list[Port]], doubtful: set[Port], feed: Feed) -> Links:
    """Link each input to the one output that fits it. In any doubt, their names must match."""
    named = {port: [x for x in xs if _are_named_alike(x, port)] for port, xs in candidates.items()}
    choices = {port: named[port] or outputs for port, outputs in candidates.items()}
    links: Links = {}
    for port, outputs in choices.items():
        if left := [output for output in outputs if output not in links.values()]:
            links[port] = left[0]
    unsure = {port for port, output in links.items() if output in doubtful and not named[port]}
    if len(links) == len(choices) == sum(map(len, choices.values())) and not unsure:
        return links
    cause = f"it is not clear which outputs, if any, carry state for {listed(candidates)}"
    pairs = " ".join(
        f"--state {shell_quoted(f'{x.name}={port.name}')}" for port, x in links.items()
    )
    if unsure == set(candidates) and not unsure & feed.filled:  # Such as a speaker's embedding.
        raise UnclearModelError.of(cause, f"--state {NO_STATE}", f"if there is none, or {pairs}")
    otherwise = f"which pairs them in order, or other pairs, or --state {NO_STATE} for no state"
    raise UnclearModelError.of(cause, pairs, otherwise)


def _are_named_alike(output: Port, port: Port) -> bool:
    """True for `h_out` and `h_in`, but not for the bare numbers that a converter makes up."""
    first, second = (_DIRECTION.sub("", each.name.lower()) for each in (output, port))
    return first == second and not first.isdigit() and first != ""


def _has_variables(model: Model) -> bool:
    tensors = (tensor for graph in model.subgraphs for tensor in graph.tensors)
    return any(tensor.is_variable for tensor in tensors) or is_streaming(model)


def is_streaming(model: Model) -> bool:
    """LSTMs do not count as streaming, because their state is often reset for each sample."""
    operators = [each for graph in model.subgraphs for each in graph.operators]
    initial = {x.options.get("init_subgraph_index") for x in operators if x.name == "CALL_ONCE"}
    called = (graph for index, graph in enumerate(model.subgraphs) if index not in initial)
    streaming = "ASSIGN_VARIABLE", "SVDF", "SignalFilterBankSpectralSubtraction"
    return any(x.name in streaming for graph in called for x in graph.operators)
