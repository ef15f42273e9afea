import os
import shutil

import pytest

_BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        path = None
    if path is None:
        is_required = os.environ.get("LUCILITE_REQUIRE_BROWSER") == "1"
        (pytest.fail if is_required else pytest.skip)("this needs playwright, and Chromium on PATH")
    is_root = os.name == "posix" and os.geteuid() == 0  # Chromium's sandbox refuses root.
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, chromium_sandbox=not is_root)
