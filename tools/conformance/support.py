"""What TFLite Micro and LiteRT do with an operator, as its cases file declares it."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lucilite.kernels.registry import builtin_kernels, registry_name
from lucilite.kernels.type_groups import INTEGERS
from lucilite.models.format.custom_options import read_custom_options
from lucilite.models.format.schema import is_builtin
from lucilite.models.graph import Operator, Shape, Subgraph
from lucilite.tools.conformance import cases
from lucilite.tools.conformance.generation.case import Judge
from lucilite.tools.inspection.real_values import affine


class StoredOperator:
    """An operator of a model, as a condition sees it. Any of its inputs may be absent."""

    def __init__(self, graph: Subgraph, operator: Operator, shapes: Mapping[int, Shape]) -> None:
        """`shapes` are computed shapes by tensor index, which override those in the file."""
        self._operator, self._shapes = operator, shapes
        self.inputs = {
            at: graph.tensors[i] for at, i in enumerate(operator.inputs) if i is not None
        }
        self.output_type = str(graph.tensors[operator.outputs[0]].type) if operator.outputs else ""
        self.activation = operator.options.get("fused_activation_function", "NONE")
        stored = {index: graph.tensors[index].shape for index in operator.outputs}
        self.has_stale_shape = any(shapes.get(i, shape) != shape for i, shape in stored.items())

    @property
    def custom_options(self) -> Mapping[str, Any]:
        return read_custom_options(self._operator.custom_options) or {}

    def type(self, position: int) -> str:
        return str(self.inputs[position].type) if position in self.inputs else ""

    def shape(self, position: int) -> Shape:
        x = self.inputs.get(position)
        return self._shapes.get(self._operator.inputs[position] or 0, x.shape) if x else ()

    def is_quantized(self, position: int) -> bool:
        return position in self.inputs and affine(self.inputs[position]) is not None

    def is_per_channel(self, position: int) -> bool:
        x = self.inputs.get(position)
        return bool(x and x.quantization and x.quantization.is_per_channel)

    def may_be_nonzero(self, position: int) -> bool:
        x = self.inputs.get(position)
        return bool(x and (x.data is None or x.data.any()))


# Maps a sentence that `inspect` prints to the test for the operators that it applies to.
Conditions = Mapping[str, Callable[[StoredOperator], bool]]


@dataclass(frozen=True)
class Support:
    """What another runtime does with an operator. `conform`, `inspect` and the docs read it."""

    types: str = ""  # The input types that it is known to take, separated by spaces.
    only_these_types: bool = False  # Whether it is known to refuse all others.
    refuses: Conditions = field(default_factory=dict)
    bugs: Conditions = field(default_factory=dict)  # When it runs, but gives a wrong result.
    # The next two fields describe only LiteRT. It runs some types only because it does not check
    # them, and lucilite need not accept those.
    misreads: Conditions = field(default_factory=dict)
    judge: Judge | None = None  # For an operator in a model, if it is refused or meets a bug.
    # The remaining fields describe only TFLite Micro.
    own_arithmetic: bool = False  # Whether its results can differ from LiteRT's in rounding.
    infers_shape: bool = False  # Whether it computes its output's shape. Most trust the file.


_micro: dict[str, Support] = {}
_litert: dict[str, Support] = {}


def on_micro(operators: str, types: str = "", **fields: Any) -> None:
    """Declare that TFLite Micro has these operators. By default it does not."""
    _micro.update(dict.fromkeys(operators.split(), Support(types, **fields)))


def on_litert(operators: str, types: str = "", **fields: Any) -> None:
    """By default, LiteRT has our builtin operators without limits, and lacks our custom ones."""
    _litert.update(dict.fromkeys(operators.split(), Support(types, **fields)))


def micro_support(name: str) -> Support | None:
    return _micro.get(name) if _import_cases(name) else None


def litert_support(name: str) -> Support | None:
    default = Support() if is_builtin(name) else None
    return _litert.get(name, default) if _import_cases(name) else None


def litert_judge(operator: Operator) -> Judge | None:
    return (litert_support(registry_name(operator)) or Support()).judge


def litert_bug(graph: Subgraph, operator: Operator, shapes: Mapping[int, Shape]) -> str | None:
    """Why LiteRT's result for this custom operator would be wrong, if it would."""
    if not operator.is_custom:  # LiteRT defines the builtin ones, so their cases need no import.
        return None
    support = litert_support(registry_name(operator)) or Support()
    stored = StoredOperator(graph, operator, shapes)
    return next((why for why, applies in support.bugs.items() if applies(stored)), None)


def _import_cases(name: str) -> bool:
    """Import only this operator's cases file, so that `inspect` starts quickly."""
    if kernel := builtin_kernels().get(name):
        module = f"{cases.__name__}.{kernel.__module__.rpartition('.')[2]}"
        if importlib.util.find_spec(module):  # A new kernel may not have its cases yet.
            importlib.import_module(module)
    return kernel is not None


def runtime_shape(position: int) -> Conditions:
    """TFLite Micro plans its memory ahead, so it refuses a shape that depends on this input."""
    reason = "the input that sets the output's shape must be a constant"
    return {reason: lambda op: position in op.inputs and op.inputs[position].data is None}


def misread(position: int, role: str, types: str) -> dict[str, Callable[[StoredOperator], bool]]:
    """LiteRT does not check this input's type. It takes the bytes of any other for one of these."""
    reason = f"it misreads {role} of a type other than {' or '.join(types.split())}"
    return {reason: lambda op: op.type(position) not in ("", *types.split())}


def miswritten(*pairs: str) -> Conditions:
    """LiteRT does not check that the output has the input's type, or one paired with it here."""

    def applies(op: StoredOperator) -> bool:
        return op.output_type != op.type(0) and f"{op.type(0)} to {op.output_type}" not in pairs

    return {"it writes values of another type than the output has": applies}


def misread_as_integers(position: int, role: str) -> Conditions:
    reason = f"it reads {role} as int32, even if it holds no whole-byte integers"
    return {reason: lambda op: op.type(position) not in ("", *map(str, INTEGERS))}


DYNAMIC_RANGE: Conditions = {
    "it has no kernel for float inputs with integer weights": lambda op: (
        "int" in op.type(1) and "float32" in map(op.type, op.inputs)
    )
}
MISMATCHED_WEIGHTS: Conditions = {
    "it misreads unsigned weights beside signed inputs, and the reverse": lambda op: (
        "int" in op.type(0)
        and (op.type(0) == "uint8") != (op.type(1) == "uint8")
        and not op.inputs[1].block_quantization
    )
}
PLAIN_BLOCK_SIZE: Conditions = {
    "its reference kernels take blockwise weights only with a block_shape": lambda op: any(
        x.block_quantization and not x.block_quantization.block_shape for x in op.inputs.values()
    )
}
XNNPACK_ONLY: Conditions = {"only the XNNPACK delegate has this operator": lambda op: True}
GENERATIVE_AI: Conditions = {"it has this operator only with GenAIOpsRegisterer": lambda op: True}
STORED_SHAPE: Conditions = {
    "it keeps the output's shape from the file, whatever the inputs": lambda op: op.has_stale_shape
}
# TFLite Micro has these two bugs in every operator.
BLOCKWISE_BUG = "it ignores blockwise quantization"
SPARSE_BUG = "it reads sparse weights as dense"
