"""Predict from the file alone which operators LiteRT 2.4.1 and TFLite Micro would refuse.

This covers the refusals that converted models commonly meet. Only running a model shows them all.
"""

from collections.abc import Iterator

from lucilite.kernels.registry import builtin_kernel, registry_name
from lucilite.models.graph import Operator, Subgraph
from lucilite.tools.conformance.support import (
    StoredOperator,
    Support,
    litert_support,
    micro_support,
)

# Operators that TFLite Micro has and lucilite does not, so that no cases file declares them.
_ONLY_IN_MICRO = """
    CIRCULAR_BUFFER TFLM_DECODE ethos-u
    SignalDelay SignalFramer SignalIrfft SignalOverlapAdd SignalStacker
"""


def litert_refusals(graph: Subgraph, operator: Operator) -> Iterator[str]:
    if not (support := litert_support(registry_name(operator))):
        yield "it has no such operator"
        return
    highest = builtin_kernel(operator).max_version
    if operator.version > highest and not operator.is_custom:
        yield f"version {operator.version} is newer than its {highest}"
    yield from _declared_refusals(support, StoredOperator(graph, operator, {}))


def micro_refusals(graph: Subgraph, operator: Operator) -> Iterator[str]:
    support, stored = micro_support(registry_name(operator)), StoredOperator(graph, operator, {})
    if not (support or operator.name in _ONLY_IN_MICRO.split()):
        yield "it has no such operator"
        return
    support = support or Support()
    # TFLite Micro has dropped uint8 from nearly all of its kernels.
    if "uint8" in map(stored.type, stored.inputs) and "uint8" not in support.types.split():
        yield "it takes no uint8 input"
        support = Support(refuses=support.refuses)  # One message about types is enough.
    yield from _declared_refusals(support, stored)


def _declared_refusals(support: Support, stored: StoredOperator) -> Iterator[str]:
    if support.only_these_types and stored.type(0) not in ("", *support.types.split()):
        yield f"it takes no {stored.type(0)} input"
    yield from (reason for reason, applies in support.refuses.items() if applies(stored))
