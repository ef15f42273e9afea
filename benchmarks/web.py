"""Time exported WebAssembly beside LiteRT.js in the same engine, and compare the downloads.

    npm install --prefix FOLDER @litertjs/core
    python benchmarks/web.py FOLDER/node_modules MODELS... [--chromium] [--cpu SET] [--write]

LiteRT.js takes no int8 or int16 arrays, so for both sides those edges become uint8 or float32.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import geometric_mean, median

from speed_page import line, model_files, named_shape, write_section

from lucilite import LuciliteError, edit, export, load_model, save_model
from lucilite.tools.bench.timing import as_duration
from lucilite.tools.seeding.seeded_inputs import seeded_inputs

TIMING = Path(__file__).with_name("web_timing.mjs").resolve()
SLOW_SECONDS = 1e-3  # Below this, much of LiteRT.js's time goes into its JavaScript.
PAGE = """<body><script type="importmap">{"imports": {"@litertjs/wasm-utils": "%s"}}</script>"""
IN_PAGE = """async ([timing, core, folder, seconds]) => {
  const litert = await import(`${core}/dist/index.js`);
  await litert.loadLiteRt(`${core}/wasm/`);
  const ours = await (await import(`${folder}/model.mjs`)).load();
  const read = async (name) => (await fetch(`${folder}/${name}`)).bytes();
  const files = [await read("model.tflite"), await read("inputs.bin")];
  return (await import(timing)).compare(litert, ours, ...files, seconds);
}"""


def prepare(path, shape, cpu, folder):
    """Write what the timing script reads. Return the size of the download."""
    model = load_model(path)
    graph = model.subgraphs[0]
    types = {str(graph.tensors[index].type) for index in (*graph.inputs, *graph.outputs)}
    edges = "uint8" if "int8" in types else "float32" if "int16" in types else None
    model = edit(model, shapes=[(None, shape)]) if shape else model
    with suppress(LuciliteError):
        model = edit(model, io_type=edges) if edges else model
    exported = export(model, folder, name="model", target="wasm", cpu=cpu)
    save_model(model, folder / "model.tflite")
    inputs = seeded_inputs(model, [each.shape for each in exported.interface.inputs])
    (folder / "inputs.bin").write_bytes(b"".join(each.tobytes() for each in inputs))
    return sum(each.stat().st_size for each in exported.files if each.suffix != ".mts")


@contextmanager
def node(packages, seconds):
    """Yield the engine's name, and a function that times the model in a folder."""

    def run(folder):
        command = ["node", TIMING, packages, folder, str(seconds)]
        return json.loads(
            subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()[-1]
        )

    yield f"Node {subprocess.check_output(['node', '--version'], text=True).strip()[1:]}", run


@contextmanager
def chromium(packages, seconds):
    from playwright.sync_api import sync_playwright

    def answer(route):
        path = route.request.url.removeprefix("http://localhost")
        body = PAGE % f"{packages}/@litertjs/wasm-utils/dist/index.js"
        route.fulfill(body=body, content_type="text/html") if path == "/" else route.fulfill(
            path=path
        )

    def run(folder):
        with browser.new_page() as page:
            page.route("**/*", answer)
            page.goto("http://localhost/")
            paths = TIMING, packages / "@litertjs" / "core", folder
            return page.evaluate(IN_PAGE, [*map(str, paths), seconds])

    with sync_playwright() as driver:
        program = shutil.which("chromium") or shutil.which("chromium-headless-shell")
        browser = driver.chromium.launch(
            executable_path=program, chromium_sandbox=os.geteuid() != 0
        )
        yield f"Chromium {browser.version.partition('.')[0]}", run


def report(engine, rows):
    """Each row has a name, the model's size, the download's, and both sides' times if it ran."""
    timed = {name: times for name, _, _, times in rows if times}
    slow = {name: times for name, times in timed.items() if times[1] >= SLOW_SECONDS}
    lines = [line([engine, "Models", "Geometric mean", "Median", "Worst"]), "|---|--:|--:|--:|---|"]
    for title, group in ("All", timed), ("Those that take LiteRT.js 1 ms or more", slow):
        if ratios := {name: theirs / ours for name, (ours, theirs) in group.items()}:
            worst, mean = min(ratios, key=ratios.get), geometric_mean(ratios.values())
            cells = f"**{mean:.2f}x**", f"{median(ratios.values()):.2f}x"
            lines.append(line([title, str(len(ratios)), *cells, f"{ratios[worst]:.2f}x, {worst}"]))
    name, size, download, _ = max(rows, key=lambda row: row[2] - row[1])
    smaller = sum(row[2] < row[1] for row in rows)
    sizes = (
        f"Of {len(rows)} downloads, {smaller} are smaller than the model's file. "
        f"The largest excess is {(download - size) / 1000:.0f} kB, for {name}."
    )
    return "\n".join([*lines, "", sizes, ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("packages", type=Path, help="a node_modules folder with @litertjs/core")
    parser.add_argument("paths", nargs="+", type=Path, help=".tflite files, or folders of them")
    parser.add_argument("--shape", action="append", default=[], type=named_shape)
    parser.add_argument("--chromium", action="store_true", help="in place of Node")
    parser.add_argument("--cpu", help="as for lucilite export")
    parser.add_argument("--seconds", type=float, default=1, help="for each model")
    parser.add_argument("--write", action="store_true", help="update Node's table in docs/speed.md")
    given, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    engine = (chromium if given.chromium else node)(given.packages.resolve(), given.seconds)
    with engine as (title, run), tempfile.TemporaryDirectory() as folder:
        for path in model_files(given.paths):
            try:
                download = prepare(path, dict(given.shape).get(path.stem), given.cpu, Path(folder))
            except LuciliteError as error:
                print(f"{path.stem}: {error.summary}", file=sys.stderr)
                continue
            result = run(folder)
            times = [] if isinstance(result, str) else list(map(median, result))
            rows.append((path.stem, path.stat().st_size, download, times))
            shown = " and ".join(map(as_duration, times)) or result
            print(f"{path.stem}: {download:,} bytes; {shown}", file=sys.stderr)
    print(text := report(title, rows))
    if given.write:
        write_section("web", text)


if __name__ == "__main__":
    main()
