"""The adapter, and every call into wgpu."""

import functools
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lucilite.compiler.gpu.shader_call import DeviceLimits, ShaderCall
from lucilite.kernels.errors import DeviceError, DeviceWarning
from lucilite.models.element_type import Array
from lucilite.models.errors import install_hint

_INTERFACES = {"Vulkan": "Vulkan", "Metal": "Metal", "D3D12": "DirectX 12"}
_PREFERENCE = {"DiscreteGPU": 0, "IntegratedGPU": 1, "CPU": 3}
# Shaders index with u32, where a negative index wraps around. That must land beyond any buffer.
_LARGEST_BUFFER = 2**31 - 2**8
_CACHED_PIPELINES = 512
_WORD = 4

_NO_ADAPTER = (
    "the gpu backend found no Vulkan, Metal or DirectX 12 adapter. Install the GPU's driver and, "
    "on Linux, the Vulkan loader. On Debian and Ubuntu, `apt install libvulkan1 "
    "mesa-vulkan-drivers` brings those for AMD and Intel, and a software adapter"
)

# wgpu has no type information.
Buffer = Any
Pipeline = Any


class Dispatch(NamedTuple):
    pipeline: Pipeline
    bind_group: Any
    workgroups: tuple[int, int]


class Device:
    """An open adapter, of which a process has one each. Call its methods inside `in_use`."""

    def __init__(self, adapter: Any) -> None:
        self.is_software = adapter.info["adapter_type"] == "CPU"
        kind = ", a software adapter that runs on the CPU" if self.is_software else ""
        self.description = _name(adapter) + kind
        # Metal has 31 buffer slots, and wgpu uses one to pass the buffers' sizes: hence 30.
        self.limits = DeviceLimits(
            buffer_bytes=min(adapter.limits["max-buffer-size"], _LARGEST_BUFFER),
            binding_bytes=adapter.limits["max-storage-buffer-binding-size"],
            bindings=min(adapter.limits["max-storage-buffers-per-shader-stage"], 30),
            workgroups_per_axis=adapter.limits["max-compute-workgroups-per-dimension"],
        )
        self._process, self._lock = os.getpid(), threading.RLock()
        self._pipeline = functools.lru_cache(_CACHED_PIPELINES)(self._compile)
        with self.in_use():
            self._device = adapter.request_device_sync()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Serialize access from threads, and turn wgpu's errors into `DeviceError`."""
        import wgpu

        if os.getpid() != self._process:
            raise DeviceError(
                "a GPU that was opened before a fork cannot be used after it; "
                'start worker processes with the "spawn" method'
            )
        with self._lock:
            try:
                yield
            except (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError) as error:
                raise DeviceError(f"{self.description} failed: {error}") from error

    def pipeline(self, call: ShaderCall) -> Pipeline:
        return self._pipeline(call.source, tuple(each.is_written for each in call.bindings))

    def dispatch(self, call: ShaderCall, pipeline: Pipeline, buffers: Sequence[Buffer]) -> Dispatch:
        """Bind a shader call to buffers, one for each of its bindings."""
        entries = [
            {"binding": number, "resource": {"buffer": buffer, "offset": x.offset, "size": x.size}}
            for number, (x, buffer) in enumerate(zip(call.bindings, buffers, strict=True))
        ]
        layout = pipeline.get_bind_group_layout(0)
        group = self._device.create_bind_group(layout=layout, entries=entries)
        return Dispatch(pipeline, group, call.workgroups)

    def storage(self, size: int) -> Buffer:
        return self._device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")

    def readable(self, size: int) -> Buffer:
        """A staging buffer, which the CPU can map to read results."""
        return self._device.create_buffer(size=size, usage="MAP_READ|COPY_DST")

    def upload(self, buffer: Buffer, values: Array) -> None:
        """Queue a write for the next submission. WebGPU transfers only whole 32-bit words."""
        data = np.ravel(values).view(np.uint8)
        whole, tail = divmod(len(data), _WORD)
        if whole:
            self._device.queue.write_buffer(buffer, 0, data[: whole * _WORD])
        if tail:
            last = data[-tail:].tobytes().ljust(_WORD, b"\0")
            self._device.queue.write_buffer(buffer, whole * _WORD, last)

    def submit(
        self, dispatches: Sequence[Dispatch], copies: Sequence[tuple[Buffer, Buffer]]
    ) -> None:
        """Run the dispatches in order, then fill the second buffer of each pair from the first."""
        encoder = self._device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        for pipeline, bind_group, workgroups in dispatches:
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, bind_group)
            commands.dispatch_workgroups(*workgroups)
        commands.end()
        for source, target in copies:
            encoder.copy_buffer_to_buffer(source, 0, target, 0, target.size)
        self._device.queue.submit([encoder.finish()])

    def download(self, readable: Buffer, values: Array) -> None:
        """Wait for the submission that fills a staging buffer, then fill `values` from it."""
        readable.map_sync("READ_NOSYNC")  # Plain READ would make a submission of its own.
        data = values.reshape(-1).view(np.uint8)
        data[...] = np.frombuffer(readable.read_mapped(copy=False), np.uint8, len(data))
        readable.unmap()

    def _compile(self, source: str, are_written: tuple[bool, ...]) -> Pipeline:
        kinds = ["storage" if is_written else "read-only-storage" for is_written in are_written]
        entries = [
            {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}}
            for number, kind in enumerate(kinds)
        ]
        group = self._device.create_bind_group_layout(entries=entries)
        return self._device.create_compute_pipeline(
            layout=self._device.create_pipeline_layout(bind_group_layouts=[group]),
            compute={"module": self._device.create_shader_module(code=source)},
        )


@functools.cache
def open_device(adapter: str) -> Device:
    """Open the fastest kind of adapter among those whose name contains `adapter`."""
    try:
        import wgpu
    except ImportError:
        raise DeviceError(f"the gpu backend needs wgpu, from {install_hint('gpu')}") from None
    found = wgpu.gpu.enumerate_adapters_sync()
    adapters = [each for each in found if each.info["backend_type"] in _INTERFACES]
    if not adapters:
        raise DeviceError(_NO_ADAPTER)
    named = [each for each in adapters if adapter.lower() in _name(each).lower()]
    if not named:
        names = "; ".join(map(_name, adapters))
        raise DeviceError(f"LUCILITE_ADAPTER is {adapter!r}, but the adapters are: {names}")
    device = Device(min(named, key=lambda each: _PREFERENCE.get(each.info["adapter_type"], 2)))
    if device.is_software:
        message = f"the gpu backend is on {device.description}; the cpu backend is faster"
        warnings.warn(message, DeviceWarning, stacklevel=1)
    return device


def _name(adapter: Any) -> str:
    return f"{adapter.info['device']} through {_INTERFACES[adapter.info['backend_type']]}"
