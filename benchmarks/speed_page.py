"""Write the measured sections of docs/speed.md. Two HTML comments enclose each."""

import importlib.metadata
import os
import platform
import re
from pathlib import Path

from lucilite.compiler.cpu.target import choose_target
from lucilite.interpreter.environment import read_environment
from lucilite.models.files import write_atomically

DOCS = Path(__file__).resolve().parents[1] / "docs"
DISTRIBUTIONS = {"litert": "ai-edge-litert", "openvino": "openvino"}


def line(cells):
    return f"| {' | '.join(cells)} |"


def machine(peers):
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text() if details.exists() else "")
    packages = (
        f"{name} {importlib.metadata.version(name)}" for name in map(DISTRIBUTIONS.get, peers)
    )
    target = choose_target(read_environment().target)
    return (
        f"Measured on {named[1] if named else platform.machine()}, {os.cpu_count()} cores, target "
        f"`{target.name}`, {platform.system()}, Python {platform.python_version()}, "
        f"beside {' and '.join(packages)}."
    )


def write_section(name, text):
    page, start, end = DOCS / "speed.md", f"<!-- measured: {name} -->\n", "<!-- end -->"
    before, rest = page.read_text().split(start)
    write_atomically(page, (before + start + text + rest[rest.index(end) :]).encode())


def named_shape(text):
    name, _, sizes = text.partition("=")
    return name, tuple(map(int, sizes.split(",")))


def model_files(paths):
    return [
        x for path in paths for x in (sorted(path.glob("*.tflite")) if path.is_dir() else [path])
    ]
