"""The parts of a subgraph that do not depend on shapes: its order, constants and kernels."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lucilite.interpreter.core.node import Node, NodePlace
from lucilite.interpreter.core.ordering import topological_order
from lucilite.interpreter.errors import OperatorError
from lucilite.kernels.base import Context, Kernel, is_builtin_kernel
from lucilite.kernels.constants.derived import base_array, is_immutable, share_results
from lucilite.kernels.foreign_operators import explain_missing
from lucilite.kernels.operand import BlockParameters, Operand
from lucilite.kernels.registry import Kernels, builtin_kernels, registry_name
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import ModelError
from lucilite.models.format.compression import require_uncompressed
from lucilite.models.graph import Operator, Shape
from lucilite.models.sparsity import dense_values


class Schedule:
    node_class = Node  # A profiler puts a subclass here.

    def __init__(self, index: int, kernels: Kernels, context: Context, is_entry: bool) -> None:
        self.index = index
        self.is_entry = is_entry  # Whether users call this subgraph, and not only operators.
        self.subgraph = subgraph = context.model.subgraphs[index]
        self._kernels = kernels
        self.context = context
        try:
            self.order = topological_order(subgraph)
        except ModelError as error:
            self._require_kernels()  # An Ethos-U operator reads tensors that nothing writes.
            error.subgraph = index
            raise error.prefixed(f"subgraph {index}: " if index else "") from None

        self.written = {tensor for each in subgraph.operators for tensor in each.outputs}
        self._inputs = set(subgraph.inputs)
        tensors = enumerate(subgraph.tensors)
        self.variables = [i for i, each in tensors if each.is_variable and i not in self._inputs]
        self._stored: dict[int, Operand] = {}
        self._row_updates: dict[int, Operator] = {}
        self.joined_slices: dict[int, int] = {}  # Each with the row update that does its work.
        self._joined_kernels: dict[int, type[Kernel]] = {}
        self._folded_results: dict[int, dict[Hashable, Any]] = {}  # By tensor.
        self._find_readers()

    @cached_property
    def input_dtypes(self) -> list[np.dtype[Any]]:
        return [self.stored(index).type.dtype for index in self.subgraph.inputs]

    def join_row_updates(self) -> None:
        """Replace each pattern that sets one row with a RowUpdate, unless it has users' kernels."""
        bounds = {i for x in self.subgraph.operators if x.name == "SLICE" for i in x.inputs[1:]}
        if not bounds & {*self.written, *self._inputs, *self.variables}:
            return  # Constant slices make no such pattern, and a warm start is spared the imports.
        from lucilite.compiler.row_updates import OPERATORS_INVOLVED, RowUpdate, RowUpdates
        from lucilite.kernels.operators.slice import SliceOfWholeAxes

        if all(self._kernels[name] is builtin_kernels()[name] for name in OPERATORS_INVOLVED):
            found = RowUpdates(self.subgraph)
            self._row_updates, self.joined_slices = found.joins, found.slices
            self._joined_kernels = dict.fromkeys(found.joins, RowUpdate)
            self._joined_kernels |= dict.fromkeys(found.row_reads, SliceOfWholeAxes)
            self.order = [index for index in self.order if index not in found.slices]
            self._find_readers()

    def check(self) -> None:
        """Refuse, before anything runs, whatever is wrong regardless of shapes."""
        require_uncompressed(self.context.model.metadata)
        self._require_kernels()
        for index in self.order:
            self.node(index, {})

    def stored(self, index: int) -> Operand:
        """A tensor's operand as the file describes it. Plans share those of constants and state."""
        if index not in self._stored:
            operand = self._operand(index)
            if layout := self.subgraph.tensors[index].block_quantization:
                zero_points = (
                    None if layout.zero_points is None else self._operand(layout.zero_points)
                )
                operand.blocks = BlockParameters(layout, self._operand(layout.scales), zero_points)
                operand.quantization = None  # The format says that the blocks override it.
            self._stored[index] = operand
        return self._stored[index]

    def new_operand(
        self, index: int, shape: Shape | None = None, value: Array | None = None
    ) -> Operand:
        """A new operand for a tensor, so that each plan can give it its own shape."""
        stored = self.stored(index)
        if stored.is_variable:
            return stored if value is None else replace(stored, value=value)
        if shape is not None:
            self.context.limits.check_tensor(stored.name, shape, stored.type)
        return stored.with_shape(stored.shape if shape is None else shape, value)

    def node(self, index: int, operands: Mapping[int, Operand]) -> Node:
        """An operator's node, reading these operands or else the stored ones."""
        operator, place = self._operator(index), NodePlace(self.index, index)
        kernel = self._joined_kernels.get(index) or self._kernels[registry_name(operator)]
        inputs = [i if i is None else operands.get(i) or self.stored(i) for i in operator.inputs]
        outputs = [self.new_operand(i) for i in operator.outputs]
        intermediates = [self.stored(i) for i in operator.intermediates]
        return self.node_class(
            place, operator, kernel, self.context, inputs, outputs, intermediates
        )

    def share_folded(self, node: Node) -> None:
        """Let weights that are folded from the file's, such as float16 ones, be packed once."""
        inputs = [(i, x) for i, x in zip(node.operator.inputs, node.inputs, strict=True) if x]
        is_fixed = all(x is self.stored(i or 0) and is_immutable(x.value) for i, x in inputs)
        if is_fixed and is_builtin_kernel(type(node.kernel)):
            for index, output in zip(node.operator.outputs, node.outputs, strict=True):
                if (owner := base_array(output.require_value())).flags.owndata:
                    share_results(owner, self._folded_results.setdefault(index, {}))

    def _operand(self, index: int) -> Operand:
        tensor = self.subgraph.tensors[index]
        operand = Operand(tensor.name, tensor.type, tensor.shape, tensor.quantization)
        operand.is_variable = tensor.is_variable and index not in self._inputs
        operand.is_sparse = tensor.sparsity is not None
        if item_type := self.context.item_types.get((self.index, index)):
            operand.type, operand.is_list = item_type, True
        operand.value = self._constant_value(index, operand.type)
        return operand

    def _operator(self, index: int) -> Operator:
        return self._row_updates.get(index) or self.subgraph.operators[index]

    def _find_readers(self) -> None:
        # The position in `order` of each tensor's last reader. Outputs are read after them all.
        operators = enumerate(map(self._operator, self.order))
        self.last_read = {tensor: at for at, each in operators for tensor in each.inputs}
        read = self.last_read.keys() - self._lists_read_for_length()
        self.read_inputs = [tensor for tensor in self.subgraph.inputs if tensor in read]
        self.last_read |= dict.fromkeys(self.subgraph.outputs, len(self.order))

    def _lists_read_for_length(self) -> set[int]:
        """The input lists whose length alone is read, as by a loop's condition."""
        lists = {i for i in self._inputs if (self.index, i) in self.context.item_types}
        for operator in self.subgraph.operators if lists else ():
            if not self._kernels.get(registry_name(operator), Kernel).reads_only_shapes:
                lists.difference_update(operator.inputs)
        return lists

    def _constant_value(self, index: int, element_type: ElementType) -> Array | None:
        tensor = self.subgraph.tensors[index]
        if tensor.is_variable or index in self.written or index in self._inputs:
            return None
        if 0 in tensor.shape:
            return np.empty(tensor.shape, element_type.dtype)
        return dense_values(tensor)

    def _require_kernels(self) -> None:
        if all(registry_name(each) in self._kernels for each in self.subgraph.operators):
            return
        operators = (each for graph in self.context.model.subgraphs for each in graph.operators)
        missing = set(map(registry_name, operators)) - set(self._kernels)
        raise OperatorError(explain_missing(missing)) from None
