"""Runs before a frozen program's script. In lucilite's child processes, it runs instead of it.

`python_command` in tools/child_processes.py starts them.
"""


def _serve_if_lucilite_child() -> None:
    import importlib
    import sys

    match sys.argv[1:]:
        case ["--lucilite-child", module] if module.startswith("lucilite.tools."):
            importlib.import_module(module).serve()
            sys.exit()


_serve_if_lucilite_child()
del _serve_if_lucilite_child  # The script gets the same globals.
