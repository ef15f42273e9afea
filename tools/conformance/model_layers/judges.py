"""Where a layer's expected results come from, if LiteRT's reference is not enough."""

from dataclasses import dataclass
from typing import ClassVar

from lucilite.kernels.base import Arithmetic
from lucilite.models.format.custom_options import read_custom_options
from lucilite.tools.conformance.generation.case import Case, Judge, Results
from lucilite.tools.conformance.generation.judges import BY_OPTIMIZED, BY_REFERENCE
from lucilite.tools.conformance.support import PLAIN_BLOCK_SIZE, litert_bug, litert_judge
from lucilite.tools.inspection.micro_misreadings import micro_misreadings
from lucilite.tools.inspection.other_runtimes import litert_refusals, micro_refusals
from lucilite.tools.oracle.client import Oracle, OracleRefusedError


def special_judge(case: Case) -> Judge | None:
    (operator,) = case.graph.operators
    refusal = next(litert_refusals(case.graph, operator), None)
    if refusal in PLAIN_BLOCK_SIZE:
        return BY_OPTIMIZED
    if reason := litert_bug(case.graph, operator, {}) or refusal:
        return litert_judge(operator) or _Unjudged(reason)
    return _UsedDetections() if operator.name == "TFLite_Detection_PostProcess" else None


def why_no_judge(case: Case, arithmetic: Arithmetic) -> str | None:
    (operator,) = case.graph.operators
    if arithmetic == "micro":
        for reason in micro_refusals(case.graph, operator):
            return f"TFLite Micro refuses it: {reason}"
        for reason in micro_misreadings(case.graph, operator, {}):
            return f"TFLite Micro gets it wrong: {reason}"
    return None


@dataclass(frozen=True)
class _Unjudged:
    name: ClassVar[str] = BY_REFERENCE.name
    refusal: str

    def results(self, case: Case, oracle: Oracle) -> Results:
        raise OracleRefusedError(f"LiteRT does not run it: {self.refusal}")


class _UsedDetections:
    """LiteRT leaves the outputs beyond the last detection unwritten, so they count as zeros."""

    name = BY_REFERENCE.name

    def results(self, case: Case, oracle: Oracle) -> Results:
        options = read_custom_options(case.graph.operators[0].custom_options) or {}
        rows = 1 if options.get("use_regular_nms") else options.get("max_classes_per_detection", 1)
        ((*found, count),) = BY_REFERENCE.results(case, oracle)
        for output in found:
            output[:, int(count[0]) * rows :] = 0
        return [[*found, count]]
