"""Find out which branches and loop bodies run. Compiled control flow does not report that."""

from contextlib import suppress
from dataclasses import replace

from lucilite.interpreter.errors import OperatorError
from lucilite.interpreter.observer import Observer, OperatorEvent
from lucilite.models.graph import Operator, called_subgraphs
from lucilite.tools.editing.pruning import reachable_subgraphs
from lucilite.tools.validation.stepper import Stepper
from lucilite.tools.validation.submodels import Trace

BRANCHING = ("IF", "STABLEHLO_CASE")
SEEDED_CALLS_WITH_BRANCHES = 12  # A 50:50 branch then almost surely goes both ways.


class BranchWatcher(Observer):
    """Runs the control flow again on NumPy, until every branch and body has been seen to run."""

    def __init__(self, stepper: Stepper) -> None:
        subgraphs = stepper.model.subgraphs
        # For each operator, the branches and loop bodies inside it that have not run yet.
        self._not_run = {
            index: {
                subgraph
                for _, operator in stepper.operators_in(index)
                for subgraph in _conditional_subgraphs(operator)
                if 0 <= subgraph < len(subgraphs) and subgraphs[subgraph].operators
            }
            for index in stepper.order
        }
        self._ran: set[int] = set()
        self._running = 0
        self._stepper = stepper
        if any(self._not_run.values()):
            settings = replace(stepper.settings, backend="reference", observers=(self,))
            self._stepper = Stepper(stepper.model, settings)

    def watch(self, operands: Trace) -> None:
        """Replay the next call, given the values that its operators read."""
        stepper = self._stepper
        needs_state = any(self._not_run[index] for index in stepper.stateful)
        for index in stepper.order:
            if self._not_run[index] or (needs_state and stepper.has_state(index)):
                self._running = index
                with suppress(OperatorError, KeyError):  # The operator's own check reports this.
                    stepper.run(index, operands)

    def before(self, event: OperatorEvent) -> None:
        not_run = self._not_run[self._running]
        not_run.discard(event.subgraph)
        self._ran.add(event.subgraph)
        if not not_run and not self._stepper.has_state(self._running):
            raise OperatorError("stopped early, because every branch and body has run")

    def never_ran(self, index: int) -> list[int]:
        """The operator's branches and bodies, at any depth, that no call ran."""
        return sorted(self._not_run[index] - self._ran)

    def operators_that_ran(self, index: int) -> list[Operator]:
        """The operator, and those in the subgraphs that it ran."""
        model, operator = self._stepper.model, self._stepper.graph.operators[index]
        ran = reachable_subgraphs(model, [operator], skipping=self.never_ran(index))
        return [operator, *(each for i in ran for each in model.subgraphs[i].operators)]


def _conditional_subgraphs(operator: Operator) -> list[int]:
    if operator.name == "WHILE":
        return [operator.options.get("body_subgraph_index", 0)]
    return called_subgraphs(operator) if operator.name in BRANCHING else []
