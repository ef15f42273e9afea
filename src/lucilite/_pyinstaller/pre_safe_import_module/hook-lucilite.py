"""PyInstaller does not run `lucilite/__init__.py`, which may add the checkout to its `__path__`."""

from typing import Any

import lucilite


def pre_safe_import_module(api: Any) -> None:
    for folder in lucilite.__path__[1:]:
        api.append_package_path(folder)
