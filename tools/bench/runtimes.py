"""The runtimes that can be timed."""

import importlib.util

from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import EXTRAS, install_command

OURS = "lucilite"
PEERS = {"litert": "LiteRT", "openvino": "OpenVINO"}
_PACKAGES = {"litert": "ai_edge_litert", "openvino": "openvino"}
_HOW_TO_INSTALL = {"litert": EXTRAS["validate"], "openvino": ["--no-deps", "openvino"]}


def installed_peers() -> list[str]:
    specs = {peer: importlib.util.find_spec(package) for peer, package in _PACKAGES.items()}
    # The empty package that `lucilite exec` supplies for a missing LiteRT has no folder.
    return [peer for peer, spec in specs.items() if spec and spec.submodule_search_locations]


def require_peer(peer: str) -> None:
    if peer not in PEERS:
        raise UsageError(f"there is no peer {peer!r}; the peers are {', '.join(PEERS)}")
    if peer not in installed_peers():
        raise UsageError(f"this needs {PEERS[peer]}: {install_command(*_HOW_TO_INSTALL[peer])}")
