"""Explain the operators that have no kernel: some are made for another runtime altogether."""

from collections.abc import Collection

_DELEGATED = {
    "edgetpu-custom-op": "a Coral Edge TPU",
    "ethos-u": "an Arm Ethos-U",
    "DISPATCH_OP": "a neural processor",
}


def explain_missing(names: Collection[str]) -> str:
    missing = sorted(names)
    for name, device in _DELEGATED.items():
        if name in missing:
            return (
                f"the model was compiled for {device}: its operator {name} holds code that runs "
                "only there. Use the .tflite file that it was compiled from."
            )
    flex = [name for name in missing if name.startswith("Flex")]
    advice = (
        "Flex operators are TensorFlow's own (SELECT_TF_OPS) and need its runtime; convert the "
        "model again with TFLITE_BUILTINS alone. "
    )
    listed = ", ".join(name if name.isprintable() else repr(name) for name in missing)
    return (
        f"lucilite has no kernel for {listed}. {advice if flex else ''}"
        "To supply one in Python, subclass lucilite.Kernel and decorate it with "
        f"@lucilite.register({missing[0]!r})."
    )
