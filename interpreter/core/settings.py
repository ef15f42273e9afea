"""An interpreter's settings, and the backend that they select."""

import importlib.util
import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, get_args

import numpy as np

from lucilite.compiler.backend import Backend, CompilerError
from lucilite.interpreter.environment import EnvironmentVariables, read_environment
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.observer import Observer
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.errors import DeviceWarning
from lucilite.kernels.registry import Kernels
from lucilite.models.errors import install_command
from lucilite.models.limits import Limits

BackendName = Literal["auto", "cpu", "gpu", "reference"]
BACKENDS: tuple[BackendName, ...] = get_args(BackendName)


@dataclass(frozen=True)
class Settings:
    backend: str = "auto"
    threads: int = 1
    arithmetic: Arithmetic = "litert"
    keep_all_tensors: bool = False
    observers: tuple[Observer, ...] = ()
    kernels: Kernels = field(default_factory=dict)  # These override the registered kernels.
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        for name, accepted in ("backend", BACKENDS), ("arithmetic", get_args(Arithmetic)):
            if (given := getattr(self, name)) not in accepted:
                raise UsageError(f"{name} is {given!r}; it takes one of {', '.join(accepted)}")
        if not isinstance(self.threads, int | np.integer) or self.threads < 1:
            raise UsageError(f"the number of threads is {self.threads!r}; it must be an int from 1")
        for observer in self.observers:
            if isinstance(observer, type) or not hasattr(observer, "before"):
                raise TypeError(f"{observer!r} is not an instance of lucilite.Observer")

    @property
    def shows_operators(self) -> bool:
        """Whether the caller may inspect the outputs of each operator."""
        return bool(self.observers) or self.keep_all_tensors

    def open_backend(
        self, env: EnvironmentVariables | None = None, use_cpu: bool = True
    ) -> Backend | None:
        """The first backend to try, if any. `use_cpu=False` leaves out the cpu backend."""
        env = env or read_environment()
        cpu = self._open_cpu(env) if use_cpu and self.backend != "reference" else None
        if self.backend != "gpu":
            return cpu
        from lucilite.compiler.gpu import backend, device

        return backend.GpuBackend(device.open_device(env.adapter), cpu, self.limits)

    def _open_cpu(self, env: EnvironmentVariables) -> Backend | None:
        from lucilite.compiler.cpu.host import LLVMLITE_REQUIREMENT, host

        if importlib.util.find_spec("llvmlite") is None:  # Some systems have no wheel for it.
            if self.backend == "cpu":
                command = install_command(LLVMLITE_REQUIREMENT)
                raise UsageError(
                    f"the cpu backend needs llvmlite: {command} (it has no wheel for some systems, "
                    "such as musl, glibc before 2.27, and 32-bit ones)"
                )
            return None
        try:
            host()
        except CompilerError as error:
            if self.backend == "cpu":
                raise UsageError(f"the cpu backend cannot run: {error}") from error
            _warn_once(str(error))
            return None
        from lucilite.compiler.cpu.backend import CpuBackend
        from lucilite.compiler.cpu.target import choose_target

        target = choose_target(env.target)
        return CpuBackend(target, int(self.threads), self.limits, env.cache_folder())


def warn_of_fallback(cause: str) -> None:
    message = f"the slower reference backend replaces the cpu backend, because {cause}"
    warnings.warn(message, DeviceWarning, stacklevel=1)


_warn_once = cache(warn_of_fallback)
