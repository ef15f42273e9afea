"""What an operator means: the registry, the kernels, and the primitives that backends compile."""

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register

__all__ = ["Kernel", "KernelError", "Operand", "register"]
