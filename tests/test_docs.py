"""The examples in the docs run: each page's `python` and `sh` blocks, in order, in a new folder."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest

import lucilite
from tests.tools.exporting.systems import tool

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)


def as_script(page):
    """One Python script for all the examples. Its line numbers are the page's."""
    lines = []
    for block in BLOCK.finditer(page):
        lines += [""] * (page.count("\n", 0, block.start("code")) - len(lines))
        code = dedent(block["code"])
        if block["language"] == "python":
            lines += code.splitlines()
        elif block["language"] == "sh":
            lines.append(f"__import__('subprocess').run(['bash', '-exc', {code!r}], check=True)")
    return "\n".join(lines)


def run_examples(page, folder):
    if "```sh\n" in page and not shutil.which("bash"):
        pytest.skip("the shell examples need bash")
    shutil.copytree(ROOT / "models" / "examples", folder / "models" / "examples")
    (folder / "page.py").write_text(as_script(page), encoding="utf-8")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command, environment = [sys.executable, "page.py"], {**os.environ, "PATH": path}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


SLOW_PAGES = (
    "conform",
    "write-a-kernel",
    "find-the-bad-layer",
    "speed",
    "editing",
    "dumps",
    "inspecting",
    "exporting",
)


@pytest.mark.parametrize(
    "path",
    [pytest.param(x, id=x.stem, marks=[pytest.mark.slow] * (x.stem in SLOW_PAGES)) for x in PAGES],
)
def test_the_examples_of_a_page_run(path, tmp_path):
    for name in {"write-a-kernel": ["cc"], "exporting": ["cc", "node", "zig"]}.get(path.stem, []):
        tool(name)
    child = run_examples(path.read_text(encoding="utf-8"), tmp_path)
    assert child.returncode == 0, child.stdout + child.stderr


@pytest.mark.parametrize(
    "example", ["```python\nassert x == 2\n```", "```sh\nfalse\ntrue\n```"], ids=["python", "sh"]
)
def test_a_wrong_example_fails_at_its_line(example, tmp_path):
    page = f"```python\nx = 1\n```\n```text\nnot code\n```\n{example}\n"
    child = run_examples(page, tmp_path)
    assert child.returncode == 1
    assert 'page.py", line 8' in child.stderr


def test_every_public_name_is_listed():
    listing = (ROOT / "docs" / "python.md").read_text(encoding="utf-8").split("## ")[-1]
    modules = lucilite, lucilite.interpreter, lucilite.models
    assert {name for x in modules for name in x.__all__} <= set(re.findall(r"`(\w+)`", listing))


def headings(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_to_a_file_or_a_heading():
    for page in PAGES:
        text = BLOCK.sub("", page.read_text(encoding="utf-8"))
        for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not heading or heading in headings(target), f"{page.name}: {file}#{heading}"
