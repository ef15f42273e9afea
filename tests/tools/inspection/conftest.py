import pytest

from tests.tools.validation.conftest import lucilite  # noqa: F401 - a fixture


@pytest.fixture
def open_page(browser):
    """Opens a file offline. The test fails if the page logs an error or asks for anything else."""
    context, complaints = browser.new_context(offline=True), []

    def open_file(path):
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", complaints.append)
        page.on("console", complaints.append)
        page.on("request", lambda x: x.url == path.as_uri() or complaints.append(x.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert complaints == []
