import pytest

from tests.tools.exporting.systems import TARGETS, tool
from tests.tools.validation.conftest import lucilite  # noqa: F401 - a fixture

pytest.importorskip("llvmlite")


@pytest.fixture(params=[pytest.param(x, marks=[pytest.mark.slow] * (x != "host")) for x in TARGETS])
def target(request):
    if request.param == "wasm":
        tool("zig")
    return request.param
