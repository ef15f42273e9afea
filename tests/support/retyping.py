"""Turn an operator's cases into models with other element types, valid or not."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from lucilite import Interpreter, LuciliteError
from lucilite.kernels.type_groups import (
    FLOAT16,
    FLOAT32,
    INDICES,
    INT4,
    INT8,
    INT16,
    MOVABLE,
    QUANTIZED,
    STRING,
    UINT8,
)
from lucilite.models.graph import Quantization
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.generation.catalog import catalog

# Operands that have had every type beside other neighbours get only these, to save time.
_COMMON = (FLOAT32, FLOAT16, *QUANTIZED, INT4, *INDICES)
_FIXED_SCALES = {
    INT8: [(1 / 256, -128), (1 / 128, 0), (1 / 16, 127)],
    UINT8: [(1 / 256, 0), (1 / 128, 128), (1 / 16, 255)],
    INT16: [(2**-15, 0)],
}


@dataclass(frozen=True)
class Form:
    """An operator on one combination of types."""

    operator: str
    case: Case
    # If only some operands of one type were retyped: the results from before that change.
    earlier_results: list | None = None

    def __str__(self):
        types = (f"{place} {x.type}" for place, x in operands(self.case, self.operator).items())
        return f"{self.operator} with {', '.join(types)}"


def our_results(case):
    """None if we refuse the case."""
    try:
        return case.run_on(Interpreter(case.model, backend="reference"))[0]
    except LuciliteError:
        return None


def operands(case, name):
    graph, operator = case.find(name)
    places = {f"input {at}": index for at, index in enumerate(operator.inputs)}
    places |= {f"output {at}": index for at, index in enumerate(operator.outputs)}
    return {place: graph.tensors[index] for place, index in places.items() if index is not None}


def forms_of(name):
    """A case for each combination of types that the operator's cases have, and retyped copies."""
    originals = [_with_shapes(case) for case in _one_case_for_each_combination(name)]
    yield from (Form(name, case) for case, _ in originals)
    covered = {case.type_given_to(name) for case, _ in originals}
    seen, patterns, groups = set(), set(), set()
    for case, results in originals:
        tensors = operands(case, name)
        if (pattern := _pattern(tensors)) in patterns:
            continue
        patterns.add(pattern)
        for changed, new_type, is_partial in _changes(tensors, case.type_given_to(name), groups):
            retyped = (_retyped(x, new_type) if at in changed else x for at, x in tensors.items())
            if (types := tuple(map(_type_and_scale, retyped))) not in seen:
                seen.add(types)
                other = _with_type(case, [tensors[at] for at in changed], new_type, is_partial)
                yield Form(name, other, results if is_partial else None)
                if new_type in QUANTIZED and new_type not in covered and not is_partial:
                    yield from (Form(name, x) for x in _with_fixed_output_scales(other, name))


def _with_fixed_output_scales(case, name):
    """Operators such as SOFTMAX refuse an output of any other scale."""
    if (output := operands(case, name).get("output 0")) and output.type in _FIXED_SCALES:
        for scale, zero_point in _FIXED_SCALES[output.type]:
            fixed = replace(output, quantization=Quantization.of(scale, zero_point))
            tensors = tuple(fixed if each is output else each for each in case.graph.tensors)
            yield case.with_graph(tensors=tensors)


def _with_shapes(case):
    """The case and our results. XNNPACK needs the shapes of the outputs to be in the file."""
    results = our_results(case)
    return case.with_output_shapes(results) if results else case, results


def _one_case_for_each_combination(name):
    """Those that LiteRT's reference judges come first, because it runs them for certain."""
    valid = (
        x for x in catalog()[name] if not (x.refusal or x.is_empty or x.is_large or x.is_fixed)
    )
    made = [x.make()[0] for x in {(x.topic, str(x.variant)): x for x in valid}.values()]
    cases = {}
    for case in sorted(made, key=lambda case: case.judge is not None):
        types = tuple((x.type, x.quantization is None) for x in operands(case, name).values())
        cases.setdefault(types, replace(case, later_inputs=()))
    return cases.values()


def _pattern(tensors):
    """Which operands share a type, and which are quantized. Equal patterns retype alike."""
    types = [x.type for x in tensors.values()]
    return tuple((types.index(x.type), x.quantization is None) for x in tensors.values())


def _changes(tensors, data_type, earlier_groups):
    """The operands that share a type get each other type. Parts of them get the likely ones."""
    for old in dict.fromkeys(x.type for x in tensors.values() if x.type in MOVABLE):
        group = tuple(place for place, x in tensors.items() if x.type is old)
        yield from (
            (group, new, False) for new in (_COMMON if group in earlier_groups else MOVABLE)
        )
        earlier_groups.add(group)
        is_index = old in INDICES and old is not data_type
        likely = (FLOAT16,) if old is FLOAT32 else (INT16, *INDICES) if is_index else ()
        parts = [(place,) for place in group]
        parts += [tuple(other for other in group if other != place) for place in group]
        parts.append(tuple(place for place in group if tensors[place].data is None))
        yield from ((part, new, True) for part in parts if part for new in likely)


def _with_type(case, chosen, new_type, is_partial):
    """Unless the change is partial, it goes through the whole model, subgraphs included."""

    def is_changed(tensor):
        return tensor in chosen if is_partial else tensor.type is chosen[0].type

    def retyped(tensor):
        if not is_changed(tensor):
            return tensor
        data = None if tensor.data is None else _converted(tensor.data, new_type)
        return replace(_retyped(tensor, new_type), data=data)

    graphs = (replace(x, tensors=tuple(map(retyped, x.tensors))) for x in case.model.subgraphs)
    given = zip(case.graph.inputs, case.inputs, strict=True)
    inputs = [_converted(x, new_type) if is_changed(case.graph.tensors[i]) else x for i, x in given]
    return Case(replace(case.model, subgraphs=tuple(graphs)), inputs)


def _retyped(tensor, new_type):
    """Integers keep their scales, and narrow ones that replace floats get one."""
    quantization = None
    if new_type.dtype.kind in "iu" and (old := tensor.quantization):
        quantization = Quantization.of(old.scales, 0, old.axis)
    elif new_type.dtype.kind in "iu" and new_type.dtype.itemsize < 4:
        quantization = Quantization.of(1) if tensor.type.dtype.kind == "f" else None
    blocks = tensor.block_quantization if new_type.dtype.kind in "iu" else None
    return replace(tensor, type=new_type, quantization=quantization, block_quantization=blocks)


def _type_and_scale(tensor):
    return tensor.type, tensor.quantization and float(tensor.quantization.scales[0])


def _converted(values, new_type):
    if new_type is STRING:
        return np.full(values.shape, b"text", object)
    numbers = np.ones(values.shape) if values.dtype.hasobject else values
    with warnings.catch_warnings(action="ignore"):
        if numbers.dtype.kind not in "iu":
            numbers = numbers.astype(np.float64)
        if new_type.dtype.kind == "u":  # An axis of -1 would wrap around.
            numbers = np.abs(numbers)
        if new_type.packed_bits:
            numbers = numbers.clip(*new_type.limits)
        return np.asarray(numbers).astype(new_type.dtype)
