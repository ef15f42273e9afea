"""Unsigned LEB128, the variable-length integers of Protocol Buffers and of WebAssembly."""


def leb128(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + leb128(value >> 7)
