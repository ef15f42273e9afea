"""The page of operators says what the kernels declare."""

from pathlib import Path

import pytest

from scripts.operators_page import support_page


@pytest.mark.slow
def test_the_page_of_operators_is_current():
    pytest.importorskip("llvmlite")
    page = (Path(__file__).parents[3] / "docs" / "operators.md").read_text(encoding="utf-8")
    advice = "run: python -m scripts.operators_page docs/operators.md"
    assert page.splitlines() == support_page().splitlines(), advice
