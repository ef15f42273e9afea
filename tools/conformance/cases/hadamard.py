"""Cases for aeq.hadamard_rotation."""

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import BY_OPTIMIZED
from lucilite.tools.conformance.generation.operands import OutputSpec
from lucilite.tools.conformance.support import STORED_SHAPE, Conditions, misread, on_litert

ROTATION = "aeq.hadamard_rotation"
_OPTIMIZED_ONLY: Conditions = {"its reference kernels lack this operator": lambda op: True}

on_litert(
    ROTATION,
    refuses=_OPTIMIZED_ONLY,
    bugs=STORED_SHAPE,
    misreads=misread(0, "an input", "float32"),
    judge=BY_OPTIMIZED,
)


@cases(ROTATION, count=8)
def rotated_runs(draw: Draw, name: str, dtype: str) -> Case:
    size = draw.pick(2, 1, 4, 16, 32, 64, 256, 2048)
    shape = *draw.shape(1, 2, largest=4), size * draw.integer(1, 3)
    options = {"hadamard_size": size, "random_binary_vector": draw.choice([-1, 1], size)}
    x, output = draw.tensor(shape, dtype), OutputSpec(shape=shape)
    return one_operator(name, x, outputs=output, **options).judged_by(BY_OPTIMIZED)


@refusals(ROTATION, "must be a power of two")
def size_of_zero(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor((2, 4), dtype), hadamard_size=0)
