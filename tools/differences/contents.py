"""Describe a subgraph in terms that do not depend on how its file numbers or stores anything."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from lucilite.interpreter.core.ordering import topological_order
from lucilite.models.element_type import Array
from lucilite.models.errors import ModelError
from lucilite.models.format.custom_options import read_custom_options
from lucilite.models.format.options import options_to_write
from lucilite.models.graph import Model, Operator, Tensor, called_subgraphs, is_subgraph_option
from lucilite.models.sparsity import dense_values
from lucilite.tools.editing.state_access import state_accesses

INPUT, STORED, STATE = -2, -3, -4  # Not -1, whose hash is that of -2.


class ValueSource(NamedTuple):
    """A result of an operator, or else an `INPUT` of the subgraph or a tensor `STORED` in the file.

    The position `STATE` stands for the state that an operator leaves behind.
    """

    operator: int
    position: int = 0


class Digests:
    """Hashes each buffer once, however many tensors share it."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[bytes, Array]] = {}

    def of(self, tensor: Tensor) -> bytes | None:
        if (data := tensor.data) is None or 0 in tensor.shape:
            return None
        key = data.ctypes.data, data.shape, data.strides, data.dtype, tensor.sparsity
        if key not in self._known:
            values = np.ascontiguousarray(dense_values(tensor)).ravel()
            content = (
                repr(values.tolist()).encode() if data.dtype.hasobject else values.view("u1").data
            )
            self._known[key] = hashlib.sha256(content).digest(), data  # Keeps the address in use.
        return self._known[key][0]


class GraphContent:
    def __init__(self, model: Model, subgraph: int, digests: Digests) -> None:
        self.graph = graph = model.subgraphs[subgraph]
        self.digests = digests
        try:
            self.order = topological_order(graph)
        except ModelError:  # A model that cannot run, such as one for an NPU, can be compared.
            self.order = list(range(len(graph.operators)))
        self._writers = {i: ValueSource(INPUT, at) for at, i in enumerate(graph.inputs)}
        for index, operator in enumerate(graph.operators):
            self._writers |= {i: ValueSource(index, at) for at, i in enumerate(operator.outputs)}
        # For each operator, the source of each input, and the operators that last set its state.
        self.sources = [[self.source_of(i) for i in _inputs(each)] for each in graph.operators]
        self.state_sources: dict[int, list[ValueSource]] = {}
        accesses, last_change = state_accesses(model, subgraph), dict[Hashable, int]()
        for index in self.order:
            earlier = {last_change[state] for state in accesses[index].used if state in last_change}
            self.state_sources[index] = [ValueSource(each, STATE) for each in sorted(earlier)]
            last_change |= dict.fromkeys(accesses[index].changed, index)
        # For each source, its readers, each with the position of that input.
        self.readers = defaultdict[ValueSource, list[tuple[int, int]]](list)
        for index, sources in enumerate(self.sources):
            for position, source in enumerate(sources):
                if source and source.operator != STORED:
                    self.readers[source].append((index, position))

    def source_of(self, tensor: int | None) -> ValueSource | None:
        return None if tensor is None else self._writers.get(tensor, ValueSource(STORED))

    def content_key(self, index: int) -> Hashable:
        """All that an operator holds, without its wiring or the subgraphs that it calls."""
        operator = self.graph.operators[index]
        pairs = zip(operator.inputs, self.sources[index], strict=False)
        stored = [i if source == ValueSource(STORED) else None for i, source in pairs]
        tensors = (*stored, *operator.outputs, *operator.intermediates)
        options = repr(sorted(plain_options(operator).items()))
        return operator.name, options, *(i if i is None else self._tensor_key(i) for i in tensors)

    def _tensor_key(self, index: int) -> Hashable:
        tensor = self.graph.tensors[index]
        scales = tensor.quantization and tensor.quantization.scales.tobytes()
        return tensor.type, scales, self.digests.of(tensor)


def plain_options(operator: Operator) -> dict[str, Any]:
    """Its options, without indices of subgraphs. An option that is zero counts as unset."""
    table = operator.options_table
    codes = options_to_write(table, operator.options) if table else operator.options
    options = {
        name: value
        for name, value in operator.options.items()
        if codes[name] and not is_subgraph_option(name)
    }
    options |= {"operator version": operator.version}
    options["number of subgraphs"] = len(called_subgraphs(operator))
    attributes = bytes(options.pop("composite_attributes", ()))
    for prefix, content in ("custom", operator.custom_options), ("attribute", attributes):
        if content and (decoded := read_custom_options(content)) is not None:
            options |= {f"{prefix} {name}": repr(value) for name, value in decoded.items()}
        elif content:
            options[f"{prefix} bytes"] = content.hex()
    return options


def _inputs(operator: Operator) -> list[int | None]:
    """A last input may be omitted by a -1, or by a shorter list."""
    inputs = list(operator.inputs)
    while inputs and inputs[-1] is None:
        inputs.pop()
    return inputs
