"""Freeze all of lucilite, since it imports most of its modules by name, when it needs them."""

from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules

import lucilite

_LAYERS = "models", "kernels", "compiler", "interpreter", "tools"
_ROOT = Path(lucilite.__path__[-1])  # The checkout itself, where git has no symlinks.

hiddenimports = ["lucilite.compiled_model"] + [
    module
    for layer in _LAYERS
    for module in collect_submodules(f"lucilite.{layer}", on_error="raise")
]
datas = [
    (str(file), str("lucilite" / file.parent.relative_to(_ROOT)))
    for layer in _LAYERS
    for file in (_ROOT / layer).rglob("*")
    if file.is_file() and file.suffix not in (".py", ".pyc")
]

# The cache's keys include a digest of the source files, so keep them beside the bytecode.
module_collection_mode = "pyz+py"

# These are optional, and large. Each is frozen only if the program itself imports it.
excludedimports = [
    "ai_edge_litert",
    "av",
    "cloudpickle",
    "distributed",
    "fast_sugiyama",
    "pillow_heif",
    "pytest",
    "tflite_micro",
    "tqdm",  # It would bring pandas, matplotlib and IPython, for the sake of a progress bar.
    "wgpu",
]
