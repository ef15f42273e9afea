"""What the pages hold. test_browser.py uses them."""

import sys
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from lucilite import UsageError, compare, inspect, save_model
from lucilite.tools.cli.options import DEMO_IMAGE, DEMO_MODEL
from lucilite.tools.graph_page.layout import lay_out
from tests.tools.inspection.models import colours, drawn, residual_blocks
from tests.tools.validation.planted import network
from tests.tools.validation.small_models import check, negating


@pytest.mark.parametrize("count", [0, 1, 12, 300])
def test_no_nodes_or_routes_overlap_and_edges_point_down(count, rng):
    ends = np.sort(rng.integers(0, max(count, 1), (count, 2)))
    names = rng.permutation(count).tolist()  # A file need not list its operators in order.
    edges = {(names[a], names[b]) for a, b in ends.tolist() if a != b}
    layout, rows = lay_out(count, edges), defaultdict(list)
    assert len(layout.positions) == count
    assert set(layout.routes) == edges
    for column, row in layout.positions:
        rows[row].append(column)
    for (source, target), route in layout.routes.items():
        top, bottom = layout.positions[source][1], layout.positions[target][1]
        assert len(route) == bottom - top - 1
        for row, column in enumerate(route, top + 1):
            rows[row].append(column)
    assert all(b - a >= 1 for row in rows.values() for a, b in pairwise(sorted(row)))


def test_weights_beside_a_chain_leave_it_straight():
    chain = [(i, i + 1) for i in range(19)]
    weights = [(20 + 2 * i + j, i + 1) for i in range(19) for j in range(2)]
    assert {column for column, _ in lay_out(58, chain + weights).positions[:20]} == {0}


def test_a_cycle_is_drawn_without_its_last_edge():
    assert set(lay_out(3, [(0, 1), (1, 2), (2, 0), (1, 1)]).routes) == {(0, 1), (1, 2)}


def test_routes_grow_no_faster_than_the_graph():
    chain, skips = [(i, i + 1) for i in range(1999)], [(i, i + 40) for i in range(1960)]
    routes = lay_out(2000, chain + skips).routes
    assert set(chain) < set(routes)
    assert sum(map(len, routes.values())) < 4 * 2000


def test_the_page_has_every_connection_and_no_folder(tmp_path):
    model = residual_blocks(20)
    save_model(model, tmp_path / "m.tflite")
    inspect(tmp_path / "m.tflite", backend="reference", html=tmp_path / "m.html")
    (graph,) = drawn(tmp_path / "m.html")["subgraphs"]
    read = {(i, x) for i, each in enumerate(model.subgraphs[0].operators) for x in each.inputs}
    assert {(x["target"], x["tensor"]) for x in graph["edges"] if x["target"] < 80} == read
    assert {x["tensor"] for x in graph["edges"] if x["route"] is None} == {1}  # The mask.
    assert tmp_path.name not in (tmp_path / "m.html").read_text(encoding="utf-8")


def test_a_devices_refusals_are_coloured_and_come_first(tmp_path):
    inspect(network(), backend="reference", supports={"PAD": {}}, html=tmp_path / "m.html")
    data = drawn(tmp_path / "m.html")
    assert colours(data) == ["level0", *["level4"] * 5]
    assert data["notable"][0] == [0, 1]


@pytest.mark.parametrize(
    ("factor", "colour"), [(1.0005, "level2"), (1.01, "level3"), (2, "level4")]
)
def test_validate_colours_by_own_error_and_not_by_inherited(factor, colour, tmp_path):
    check(residual_blocks(1), kernels=negating(factor), html=tmp_path / "m.html")
    data = drawn(tmp_path / "m.html")
    assert colours(data) == [colour, "level0", "level0", "level0"]
    assert data["notable"] == [[0, 0]]


def test_compare_colours_by_own_snr_and_opens_at_the_noisiest(lucilite, tmp_path):
    models = DEMO_MODEL.replace("int8", "float32"), DEMO_MODEL
    words = "--backend", "reference", "--shape", "1,8,8,3", "--html", tmp_path / "m.html", "--json"
    layers = lucilite("compare", *models, *words)[1]["layers"]
    data = drawn(tmp_path / "m.html")
    assert data["notable"][0] == [0, layers[0]["operator"]]
    for layer in layers:
        level = sum(float(layer["own_snr"]) < lowest for lowest in (40, 30, 20, 10))
        assert colours(data)[layer["operator"]] == f"level{level}"
    assert len(set(colours(data))) > 1


def test_a_page_never_replaces_an_input(lucilite, tmp_path):
    save_model(network(), model := tmp_path / "m.tflite")
    (limits := tmp_path / "d.toml").write_text("[PAD]")
    with open(DEMO_IMAGE, "rb") as image:
        (photo := tmp_path / "photo.png").write_bytes(image.read())
    for victim, *words in (
        (model, "inspect", model),
        (limits, "inspect", model, "--supports", limits),
        (model, "compare", model, model),
        (photo, "compare", model, model, photo),
    ):
        (link := tmp_path / "link.html").symlink_to(victim)
        before = victim.read_bytes()
        assert "would overwrite the input" in lucilite(*words, "--html", link)[1]
        assert victim.read_bytes() == before
        link.unlink()


def test_without_the_extra_only_validate_writes_a_page(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "fast_sugiyama", None)
    model, page = residual_blocks(1), tmp_path / "m.html"
    for command, models in (inspect, [model]), (compare, [model, model]):
        with pytest.raises(UsageError, match=r"pip install .*fast-sugiyama>="):
            command(*models, html=page)
    assert not page.exists()
    assert check(model, html=page).agrees
    text = page.read_text(encoding="utf-8")
    assert all(part in text for part in ("Agrees.", "<td>NEG</td>", "fast-sugiyama"))
    assert sys.executable not in text
