"""Time whole calls beside XNNPACK, and OpenVINO if it is installed, on one thread and on two.

    python benchmarks/models.py FOLDER_OR_FILE... [--table corpus|networks|large] [--write]

Each table of docs/speed.md has its own means and medians. The corpus's also has the chart, and the
two bundled upscalers at 640x360, which are left out of its means and medians.
"""

import argparse
import sys
import warnings
from importlib.resources import files
from pathlib import Path
from statistics import geometric_mean, median

from speed_chart import chart
from speed_page import DOCS, line, machine, model_files, named_shape, write_section

from lucilite import LuciliteError, load_model
from lucilite.models.files import write_atomically
from lucilite.tools.bench.child_timing import TimingJob
from lucilite.tools.bench.peers import compare_with_peers
from lucilite.tools.bench.runtimes import OURS, installed_peers, require_peer
from lucilite.tools.bench.timing import as_duration
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from lucilite.tools.shape_choices import input_shapes

THREADS = (1, 2)
TITLES = {OURS: "lucilite", "litert": "XNNPACK", "openvino": "OpenVINO"}
DEMOS, DEMO_SHAPE = ("upscale3x_float32", "upscale3x_int8"), (1, 360, 640, 3)
TABLES = ("corpus", "networks", "large")


def measure(path, shape, peers, seconds):
    model = load_model(path)
    inputs = seeded_inputs(model, input_shapes(model, [(None, shape)] if shape else []))
    return compare_with_peers(TimingJob(path.read_bytes(), inputs, peers, THREADS, seconds))


def measure_all(jobs, peers, seconds):
    """Comparisons by name, and the names of the models that lucilite could not run."""
    results, failed = {}, []
    for name, (path, shape) in jobs.items():
        try:
            results[name] = measure(path, shape, peers, seconds)
            print(row(name, results[name], peers), file=sys.stderr)
        except LuciliteError as error:
            failed.append(name)
            print(f"{name}: {error}", file=sys.stderr)
    return results, failed


def speed_ups(results, peer, threads):
    ratios = {name: result.speed_up(peer, threads) for name, result in results.items()}
    return {name: ratio for name, ratio in ratios.items() if ratio}


def row(name, result, peers):
    cells = [name]
    for runtime in (OURS, *peers):
        standing = result.standings[runtime]
        if standing.error:
            cells += ["cannot run it"] + [""] * len(THREADS)
            continue
        for threads in THREADS:
            ratio = "" if runtime == OURS else f" ({result.speed_up(runtime, threads):.2f}x)"
            cells.append(as_duration(standing.latencies[threads].median) + ratio)
        cells.append(str(standing.distance or "other shapes"))
    return line(cells)


def table(results, peers):
    header = ["Model"]
    for runtime in (OURS, *peers):
        header += [f"{TITLES[runtime]}, 1 thread", "2 threads", "Distance"]
    rows = [row(name, result, peers) for name, result in results.items()]
    return [line(header), line(["---"] + ["--:"] * (len(header) - 1)), *rows]


def summary(results, peers):
    header = ["lucilite's speed over", "Threads", "Models", "Geometric mean", "Median"]
    header += ["Losses", "Worst"]
    rows = [line(header), line(["---"] + ["--:"] * 5 + ["---"])]
    for peer in peers:
        for threads in THREADS:
            if ratios := speed_ups(results, peer, threads):
                worst, losses = min(ratios, key=ratios.get), sum(x < 1 for x in ratios.values())
                mean = f"**{geometric_mean(ratios.values()):.2f}x**"
                middle = f"{median(ratios.values()):.2f}x"
                cells = threads, len(ratios), mean, middle, losses, f"{ratios[worst]:.2f}x, {worst}"
                rows.append(line([TITLES[peer], *map(str, cells)]))
    return rows


def page(results, demos, failed, peers):
    lines = [machine(peers), "", *summary(results, peers), "", *table(demos | results, peers), ""]
    own = [name for name, result in results.items() if result.reference.startswith(OURS)]
    notes = {
        "LiteRT's reference kernels cannot run these, so their distances are from ours": own,
        "lucilite could not run": failed,
    }
    lines += [f"{note}: {', '.join(names)}.\n" for note, names in notes.items() if names]
    return "\n".join(lines).rstrip() + "\n"


def write_chart(results):
    one, two = (speed_ups(results, "litert", threads) for threads in THREADS)
    write_atomically(DOCS / "speed.svg", chart(one, two).encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path, help=".tflite files, or folders of them")
    parser.add_argument(
        "--shape", action="append", default=[], type=named_shape, metavar="MODEL=1,80,8"
    )
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="for each model and thread count"
    )
    parser.add_argument("--no-demos", action="store_true")
    parser.add_argument("--no-openvino", action="store_true")
    parser.add_argument("--table", choices=TABLES, default="corpus", help="default: corpus")
    parser.add_argument("--write", action="store_true", help="update that table in docs/speed.md")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    require_peer("litert")
    peers = ["litert"] if arguments.no_openvino else installed_peers()
    paths = model_files(arguments.paths)
    jobs = {path.stem: (path, dict(arguments.shape).get(path.stem)) for path in paths}
    is_corpus = arguments.table == "corpus"
    demo_jobs = {
        f"{name} at 640x360": (files("lucilite.models.examples") / f"{name}.tflite", DEMO_SHAPE)
        for name in (DEMOS if is_corpus and not arguments.no_demos else ())
    }
    results, failed = measure_all(jobs, peers, arguments.seconds)
    demos, failed_demos = measure_all(demo_jobs, peers, arguments.seconds)
    text = page(results, demos, failed + failed_demos, peers)
    print(text)
    if arguments.write:
        write_section(arguments.table, text)
        if is_corpus:
            write_chart(results)


if __name__ == "__main__":
    main()
