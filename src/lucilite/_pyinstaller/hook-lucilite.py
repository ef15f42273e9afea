"""Freeze all of lucilite, since it imports most of its modules by name, when it needs them."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

_LAYERS = [f"lucilite.{x}" for x in ("models", "kernels", "compiler", "interpreter", "tools")]

hiddenimports = [
    "lucilite.compiled_model",
    *(module for layer in _LAYERS for module in collect_submodules(layer, on_error="raise")),
]
datas = [file for layer in _LAYERS for file in collect_data_files(layer)]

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
