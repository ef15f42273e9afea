"""The cases of a layer, and the reasons why some operators can have none."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from lucilite.kernels.operators.control_flow import ControlFlow
from lucilite.kernels.registry import builtin_kernel, builtin_kernels, registry_name
from lucilite.models.element_type import ElementType
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.model_layers.inputs import REAL, patterned_inputs, patterns_for
from lucilite.tools.conformance.model_layers.judges import special_judge
from lucilite.tools.conformance.model_layers.layer import LayerPlace, ModelLayer
from lucilite.tools.editing.pruning import reachable_subgraphs

_CALLS_WITH_STATE = 2
_MAX_ELEMENTS_IN_C = 2**25


@dataclass(frozen=True)
class LayerRecipe:
    """How to make one case of a layer. It has the members of `Recipe` that running a case needs."""

    must_be_refused: ClassVar[bool] = False
    is_exact: ClassVar[bool] = False
    special_value: ClassVar[None] = None

    layer: ModelLayer
    pattern: str
    seed: int
    number: int = 0  # Counts the further rounds of random inputs.

    @property
    def operator(self) -> str:
        return self.layer.place.operator_name

    @property
    def topic(self) -> str:
        return self.pattern + (str(self.number + 1) if self.number else "")

    @property
    def name(self) -> str:
        return self.layer.place.case_name(self.topic)

    @property
    def has_real_inputs(self) -> bool:
        return self.pattern == REAL

    @property
    def is_large(self) -> bool:
        return sum(math.prod(x.shape) for x in self.layer.case.graph.tensors) > _MAX_ELEMENTS_IN_C

    def make(self) -> tuple[Case, None]:
        """A layer has no choices that could be simplified, so it is never shrunk."""
        case, place = self.layer.case, self.layer.place
        key = f"{self.seed} {place.subgraph} {place.index} {self.topic}"
        rng = np.random.default_rng(zlib.crc32(key.encode()))
        inputs = patterned_inputs(case, self.pattern, rng)
        case = replace(case, inputs=inputs, judge=special_judge(case))
        has_state = any(tensor.is_variable for tensor in case.graph.tensors)
        return case.repeated(_CALLS_WITH_STATE if has_state else 1), None

    def input_type(self) -> ElementType | None:
        return self.layer.case.type_given_to(self.operator)


def layer_recipes(layer: ModelLayer, seed: int, rounds: int) -> list[LayerRecipe]:
    recipes = [LayerRecipe(layer, pattern, seed) for pattern in patterns_for(layer.case)]
    random = [each for each in recipes if each.pattern == "random"]
    return recipes + [replace(x, number=number) for x in random for number in range(1, rounds)]


def why_no_case(place: LayerPlace) -> str | None:
    """Why an operator cannot be checked apart from its model, if it cannot."""
    model, operator = place.source.model, place.operator
    called = (model.subgraphs[index] for index in sorted(reachable_subgraphs(model, [operator])))
    inner = [(graph, each) for graph in called for each in graph.operators]
    for graph, each in [(place.graph, operator), *inner]:
        kernel, it = builtin_kernel(each), "it" if each is operator else f"its {each.name}"
        types = {graph.tensors[i].type for i in (*each.inputs, *each.outputs) if i is not None}
        if registry_name(each) not in builtin_kernels():
            return f"{it} is an operator that lucilite does not have"
        if kernel.is_random:
            return f"{it} gives random results"
        if ElementType.VARIANT in types:
            return f"{it} uses a tensor list, which LiteRT cannot run"
        has_state = not (kernel.is_pure or issubclass(kernel, ControlFlow))
        if has_state or not each.outputs or ElementType.RESOURCE in types:
            return f"{it} shares state with other operators; `validate` checks it in its model"
    return None
