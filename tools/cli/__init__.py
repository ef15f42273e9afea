"""The command line. Each command is a module of `commands`, and is imported only when it runs.

This file imports almost nothing at the top, because Ctrl-C before `main` would give a traceback.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

INTERRUPTED = 130

# Each module defines `add_arguments(parser)` and `main(arguments)`, which returns the exit status.
COMMANDS = {
    "run": "run a model on files, or on a whole dataset",
    "eval": "measure the accuracy of models, on files whose answers are known",
    "inspect": "show a model's inputs, outputs and operators",
    "bench": "time a model, and each of its operators",
    "validate": "compare a model's results with LiteRT's or a device's, operator by operator",
    "compare": "rank the layers of a quantized model by their distance from the float model's",
    "conform": "check kernels on generated cases",
    "edit": "cut a model, fix its shapes, or change the type of its inputs and outputs",
    "diff": "list what differs between two models",
    "export": "compile a model to an object file or a WebAssembly module that needs no runtime",
    "exec": "run a Python program, with lucilite in place of LiteRT",
}


def main(argv: "Sequence[str] | None" = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        from lucilite.tools.cli.interrupts import deferring_ctrl_c

        with deferring_ctrl_c():
            from lucilite.tools.cli.dispatch import parser_for, run_command

            parse = parser_for(words, COMMANDS)
        return run_command(parse)
    except ModuleNotFoundError as error:
        from lucilite.tools.cli.dispatch import report_missing

        return report_missing(error)
    except KeyboardInterrupt:
        print("lucilite: interrupted", file=sys.stderr)
        return INTERRUPTED
