"""The hooks with which PyInstaller freezes a program that imports lucilite."""


def hook_folders() -> list[str]:
    """PyInstaller calls this through the entry point in pyproject.toml."""
    return list(__path__)
