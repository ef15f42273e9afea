"""Assemble one HTML page that needs no other file and no network."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files

from lucilite.models.errors import EXTRAS
from lucilite.models.files import PathLike, write_atomically
from lucilite.models.graph import Model, Shape
from lucilite.tools.graph_page.colouring import Colouring
from lucilite.tools.graph_page.drawing import draw_subgraph
from lucilite.tools.graph_page.layout import can_draw
from lucilite.tools.outputs.targets import Targets

PAGE_SUFFIXES = ".html", ".htm"


def claim_page(path: PathLike | None, targets: Targets) -> None:
    if path is not None:
        targets.claim_file(path, PAGE_SUFFIXES)


def write_page(path: PathLike, page: str) -> None:
    write_atomically(path, page.encode(errors="backslashreplace"))


def title_of(model: Model, otherwise: str = "The model") -> str:
    """Pages get passed on, so they name no folder."""
    name = os.path.basename(model.source_files[0]) if model.source_files else otherwise
    return f"{name}:{model.member}" if model.member else name


def whole_page(title: str, parts: Iterable[str]) -> str:
    """`parts` are HTML. The policy lets the browser run only our script, and fetch nothing."""
    digest = base64.b64encode(hashlib.sha256(_asset("graph.js").encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_asset('page.css')}</style>",
        f"<h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *parts, "</html>\n"])


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def verdict_box(status: str, text: str) -> str:
    return f'<p class="verdict {css_class(status)}">{escape(text)}</p>'


def bullet_list(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def css_class(status: str) -> str:
    return status.replace(" ", "-")


def graph_section(
    model: Model, colouring: Colouring, first: int, shapes: Sequence[Mapping[int, Shape]] = ()
) -> str:
    """Opens at subgraph `first`, unless an operator is notable. `shapes` replace stored ones."""
    if not can_draw():
        # Pages get shared, so this hint leaves out the path of the user's Python.
        packages = " ".join(f'"{each}"' for each in EXTRAS["graph"])
        return paragraph(f"There is no graph here. To draw one: pip install {packages}")
    content = {
        "first": first,
        "heading": colouring.heading,
        "legend": list(colouring.legend.items()),
        "notable": colouring.notable,
        "notableHeading": colouring.notable_heading,
        "subgraphs": [
            draw_subgraph(model, index, colouring.marks, shapes[index] if shapes else {})
            for index in range(len(model.subgraphs))
        ],
    }
    # Without a "<", no name can end the element or open a comment in it.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    scripts = f'<script type="application/json" id="graph-data">{data}</script>'
    return f'{_asset("graph.html")}{scripts}\n<script type="module">{_asset("graph.js")}</script>'


def _asset(name: str) -> str:
    return files("lucilite.tools.graph_page").joinpath(name).read_text(encoding="utf-8")
