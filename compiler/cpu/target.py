"""The instruction set to generate code for."""

import ctypes
import platform
from dataclasses import replace
from functools import cache

from lucilite.compiler.cpu.host import host
from lucilite.kernels.record import record
from lucilite.models.errors import LuciliteError


class TargetError(LuciliteError, ValueError):
    """`LUCILITE_TARGET` names an instruction set that is unknown, or that this processor lacks."""


@record
class Target:
    name: str
    # "x86", "arm" (64-bit), "armv7", "wasm", or "portable" for code without any one's intrinsics.
    family: str
    vector_bytes: int
    registers: int
    features: tuple[str, ...] = ()
    vector_cost: float = 1  # The cost of an instruction, relative to one of full width.
    half_cost: float = 0.8  # The same, for an instruction of half the width.
    triple: str = ""  # LLVM's name for the system, unless the code is to run in this process.

    @property
    def address_bits(self) -> int:
        return 32 if self.family in ("armv7", "wasm") else 64

    @property
    def lanes(self) -> int:
        """How many 32-bit values a register holds."""
        return self.vector_bytes // 4

    @property
    def dot_product_type(self) -> str | None:
        """The input type of the instruction for dot products with four int8 weights, if any."""
        if "dotprod" in self.features:
            return "int8"
        return "uint8" if any(name.endswith("vnni") for name in self.features) else None

    @property
    def converts_float16(self) -> bool:
        """Whether one instruction converts between float16 and float32."""
        return "f16c" in self.features or self.family == "arm"

    @property
    def rounds_floats(self) -> bool:
        """Whether one instruction rounds floats to integers, as `floor` does."""
        return "avx2" in self.features or self.family in ("arm", "wasm")

    @property
    def hoists_loads(self) -> bool:
        """V8 may do all of a block's loads before its arithmetic, so each takes a register."""
        return self.family == "wasm"

    @property
    def tuning(self) -> tuple[str, ...]:
        """Tuning flags that hold for every AVX2 processor, but that LLVM leaves off by default."""
        shuffles = ("fast-variable-perlane-shuffle", "fast-variable-crosslane-shuffle")
        return (*shuffles, "fast-dpwssd") if "avx2" in self.features else ()

    @property
    def width_variants(self) -> list["Target"]:
        """This target and, for AVX-512, a 32-byte variant that wastes less on few channels."""
        shorter = replace(self, vector_bytes=32, vector_cost=self.half_cost)
        return [self, shorter] if self.vector_bytes > 32 else [self]


_AVX2 = ("avx2", "fma", "bmi2", "f16c")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
_WASM = ("simd128", "bulk-memory", "nontrapping-fptoint", "sign-ext")

TARGETS = {
    target.name: target
    for target in (
        Target("portable", "portable", 16, 16),
        Target("baseline", "x86", 16, 16),
        Target("avx2", "x86", 32, 16, _AVX2),
        Target("avx-vnni", "x86", 32, 16, (*_AVX2, "avxvnni")),
        Target("avx512", "x86", 64, 32, _AVX512),
        Target("avx512-vnni", "x86", 64, 32, (*_AVX512, "avx512vnni")),
        Target("avx512-vbmi", "x86", 64, 32, (*_AVX512, "avx512vnni", "avx512vbmi")),
        Target("neon", "arm", 16, 32),
        Target("neon-dot", "arm", 16, 32, ("dotprod",)),
        Target("armv7-neon", "armv7", 16, 16, ("neon", "vfp3", "d32")),
        Target("simd", "wasm", 16, 15, _WASM),
        Target("relaxed-simd", "wasm", 16, 15, (*_WASM, "relaxed-simd")),
    )
}

_BEST_FIRST = (
    "avx512-vbmi",
    "avx512-vnni",
    "avx512",
    "avx-vnni",
    "avx2",
    "baseline",
    "neon-dot",
    "neon",
    "portable",
)
_FAMILIES = {"x86_64": "x86", "amd64": "x86", "aarch64": "arm", "arm64": "arm"}
_AT_HWCAP, _HWCAP_DOT_PRODUCT = 16, 1 << 20


def choose_target(name: str) -> Target:
    """The named instruction set or, if the name is empty, the best that this processor has."""
    available = available_targets()
    name = name or next(x for x in _BEST_FIRST if x in available)
    if name not in available:
        raise TargetError(
            f"LUCILITE_TARGET is {name!r}; this processor runs {', '.join(available)}"
        )
    # AMD's Zen 4 executes a 64-byte vector as two halves. Only AMD's processors have SSE4a, and
    # from Zen 5 on they have VP2INTERSECT too.
    splits_vectors = "sse4a" in host().features and "avx512vp2intersect" not in host().features
    return replace(TARGETS[name], half_cost=0.52) if splits_vectors else TARGETS[name]


@cache
def available_targets() -> tuple[str, ...]:
    family = _FAMILIES.get(platform.machine().lower())
    features = _arm_features() if family == "arm" else host().features
    return tuple(
        name
        for name, target in TARGETS.items()
        if target.family in (family, "portable") and features.issuperset(target.features)
    )


def _arm_features() -> set[str]:
    """LLVM does not report the dotprod feature, so ask the system. All Apple silicon has it."""
    if platform.system() == "Linux":
        has_dot = ctypes.CDLL(None).getauxval(ctypes.c_ulong(_AT_HWCAP)) & _HWCAP_DOT_PRODUCT
        return {"dotprod"} if has_dot else set()
    return {"dotprod"} if platform.system() == "Darwin" else set()
