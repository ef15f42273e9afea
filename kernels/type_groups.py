"""Short names for element types, and the groups that kernels commonly accept."""

from lucilite.models.element_type import ElementType

BOOL = ElementType.BOOL
INT2 = ElementType.INT2
INT4 = ElementType.INT4
INT8 = ElementType.INT8
INT16 = ElementType.INT16
INT32 = ElementType.INT32
INT64 = ElementType.INT64
UINT4 = ElementType.UINT4
UINT8 = ElementType.UINT8
UINT16 = ElementType.UINT16
UINT32 = ElementType.UINT32
UINT64 = ElementType.UINT64
FLOAT8_E4M3FN = ElementType.FLOAT8_E4M3FN
FLOAT8_E5M2 = ElementType.FLOAT8_E5M2
BFLOAT16 = ElementType.BFLOAT16
FLOAT16 = ElementType.FLOAT16
FLOAT32 = ElementType.FLOAT32
FLOAT64 = ElementType.FLOAT64
COMPLEX64 = ElementType.COMPLEX64
COMPLEX128 = ElementType.COMPLEX128
STRING = ElementType.STRING
RESOURCE = ElementType.RESOURCE
VARIANT = ElementType.VARIANT

Types = tuple[ElementType, ...]

BYTES: Types = (INT8, UINT8)
QUANTIZED: Types = (INT8, UINT8, INT16)
INDICES: Types = (INT32, INT64)
INTEGERS: Types = (*INDICES, *QUANTIZED, UINT16, UINT32, UINT64)
FIXED_WIDTH: Types = tuple(member for member in ElementType if member.is_fixed_width)
MOVABLE: Types = (*FIXED_WIDTH, STRING)
