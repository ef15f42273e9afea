"""The error message for operators that have no kernel, some of which need another runtime."""

from collections.abc import Collection

_DELEGATED = {
    "edgetpu-custom-op": "a Coral Edge TPU",
    "ethos-u": "an Arm Ethos-U",
    "DISPATCH_OP": "a neural processor",
}
_FLEX_ADVICE = (
    "Flex operators are TensorFlow's own (SELECT_TF_OPS), and lucilite has only the tensor-list "
    "ones of Keras's recurrent layers; convert the model again with TFLITE_BUILTINS alone. "
)


def explain_missing(names: Collection[str]) -> str:
    """Why these operators cannot run, and what the user can do about it."""
    for name, device in _DELEGATED.items():
        if name in names:
            return (
                f"the model was compiled for {device}: its operator {name} holds code that runs "
                "only there. Use the .tflite file that it was compiled from."
            )
    missing = sorted(names)
    listed = ", ".join(name if name.isprintable() else repr(name) for name in missing)
    advice = _FLEX_ADVICE if any(name.startswith("Flex") for name in missing) else ""
    return (
        f"lucilite has no kernel for {listed}. {advice}"
        "To supply one in Python, subclass lucilite.Kernel and decorate it with "
        f"@lucilite.register({missing[0]!r})."
    )
