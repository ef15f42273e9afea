"""The header, the JavaScript module and the Python loader, as their users call them."""

import json
import runpy
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from lucilite import ModelBuilder, export
from lucilite.models import Quantization, Signature
from lucilite.tools.exporting import self_test
from tests.tools.exporting import samples
from tests.tools.exporting.systems import build, output_of, tool

HOSTILE = '*/ "\\\n??/ ${x}`@@name"""\u2028\0'


def run_c(folder, body, *names, target="host", compiler="gcc", flags=("-std=c99",)):
    includes = "".join(f'#include "{name}.h"\n' for name in names)
    arenas = "".join(f"static char {x}[{x.upper()}_ARENA_SIZE];\n" for x in names)
    source = folder / ("main.cpp" if "-std=c++11" in flags else "main.c")
    source.write_text(f"#include <stdio.h>\n{includes}{arenas}int main(void) {{ {body} }}\n")
    arguments = [*flags, "-pedantic", source, *(folder / f"{name}.o" for name in names)]
    return output_of(build(target, compiler, arguments, folder / "main")).decode()


def run_js(folder, body):
    (folder / "main.mjs").write_text(f'import {{ load }} from "./m.mjs";\n{body}')
    return json.loads(output_of([tool("node"), folder / "main.mjs"]))


@pytest.mark.parametrize("standard", ["-std=c99", "-std=c++11"])
def test_the_header_describes_each_tensor_and_names_stay_text(standard, tmp_path):
    builder = ModelBuilder()
    x = builder.input([2, 3], "int8", (0.1, -5), name=HOSTILE)
    export(builder.build(x, builder.input([], "float16")), tmp_path, name="m")
    body = """
        int shape[] = M_INPUT_0_SHAPE, scalar[] = M_OUTPUT_1_SHAPE;
        m_reset(m);
        printf("%d %d %d %d %d %d %d %d ", M_INPUT_0_RANK, shape[1], M_INPUT_0_SIZE, scalar[0],
            1-M_INPUT_0_ZERO_POINT, M_INPUT_0_SCALE == 0.1f, (int)sizeof(M_INPUT_1_TYPE), m_run(m));
        fwrite(M_INPUT_0_NAME, 1, sizeof M_INPUT_0_NAME - 1, stdout);"""
    assert run_c(tmp_path, body, "m", flags=[standard]) == f"2 3 6 1 6 1 2 0 {HOSTILE}"


def test_a_signature_is_chosen_and_each_channel_may_have_a_scale(tmp_path):
    builder = ModelBuilder()
    scales = Quantization(np.float32([0.5, 0.25]), np.int64([0, 0]), 1)
    second = builder.build(
        builder.op("DEQUANTIZE", builder.input([1, 2], "int8", scales), dtype="float32")
    )
    graphs = *samples.negation().subgraphs, *second.subgraphs
    model = replace(second, subgraphs=graphs, signatures=(Signature("k", 1, {"x": 0}, {"y": 1}),))
    export(model, tmp_path, name="m", signature="k")
    body = """
        float scales[] = M_INPUT_0_SCALES;
        m_reset(m);
        int8_t *x = m_input(m, 0);
        x[0] = x[1] = 8;
        m_run(m);
        printf("%d %g %g", M_INPUT_0_AXIS, scales[1], ((const float *)m_output(m, 0))[1]);"""
    assert run_c(tmp_path, body, "m") == "1 0.25 2"


def test_a_cache_is_updated_in_place_and_a_failed_check_is_explained(tmp_path):
    export(samples.cache_update(), tmp_path, name="m")
    export(samples.lookup(), tmp_path, name="n")
    body = """
        n_reset(n);
        int32_t *index = n_input(n, 0);
        *index = -1;
        printf("%d %d", m_input(m, 0) == m_output(m, 0), n_run(n));"""
    assert run_c(tmp_path, body, "m", "n") == "1 1"
    assert " 1: operator 0 GATHER" in (tmp_path / "n.h").read_text()


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_the_self_test_passes_and_fails_if_an_output_is_wrong(target, dtype, tmp_path, monkeypatch):
    builder = ModelBuilder()
    x = builder.input([40], dtype, (0.5, 1) if dtype == "int8" else None)
    model, original = builder.build(x, builder.op("ADD", x, x)), self_test.self_test_for

    def slightly_wrong(*arguments):
        test = original(*arguments)
        test.outputs[1].values[-1:] += 1 if dtype == "int8" else 0.1
        return test

    export(model, tmp_path, name="m", target=target, self_test=True)
    monkeypatch.setattr(self_test, "self_test_for", slightly_wrong)
    export(model, tmp_path, name="n", target=target, self_test=True)
    if target == "wasm":
        models = '[await load(), await (await import("./n.mjs")).load()]'
        assert run_js(tmp_path, f"console.log({models}.map((x) => x.selfTest()))") == [True, False]
    else:
        body = 'printf("%d %d", m_self_test(m), n_self_test(n));'
        assert run_c(tmp_path, body, "m", "n", target=target) == "0 -2"


@pytest.mark.slow
def test_javascript_instances_are_separate_and_check_their_arguments(tmp_path):
    tool("zig")
    export(samples.delayed(), tmp_path, name="m", target="wasm")
    export(samples.negation(HOSTILE), tmp_path, name="n", target="wasm")
    body = """
        import { readFileSync } from "node:fs";
        import { fileURLToPath } from "node:url";
        const bytes = (name) => readFileSync(new URL(name, import.meta.url));
        const path = fileURLToPath(new URL("m.wasm", import.meta.url));
        const [a, b] = [await load(), await load(path)];
        const x = Float32Array.of(7, 8, 9);
        const results = [a.run(x), a.run(x), b.run(x), (a.reset(), a.run(x))];
        const message = (call) => Promise.resolve().then(call).catch((error) => error.message);
        const wrong = [[], [[7, 8, 9]], [new Int32Array(3)], [new Float32Array(2)]];
        const calls = [...wrong.map((each) => () => a.run(...each)), () => load(bytes("n.wasm"))];
        const { inputs } = await import("./n.mjs");
        const firsts = results.map(([output]) => output[0]);
        const messages = await Promise.all(calls.map(message));
        console.log(JSON.stringify([firsts, messages, inputs[0].name]));"""
    firsts, messages, name = run_js(tmp_path, body)
    assert (firsts, name) == ([1, 7, 1, 1], HOSTILE)
    assert "run(input0: Float32Array): [Owned<Float32Array>];" in (tmp_path / "m.d.mts").read_text()
    assert messages == [
        "run() takes 1 array(s); it was given 0",
        "input 0 must be Float32Array(3); it is not a typed array",
        "input 0 must be Float32Array(3); it is Int32Array(3)",
        "input 0 must be Float32Array(3); it is Float32Array(2)",
        "this WebAssembly module was not exported with m.mjs",
    ]


@pytest.mark.slow
def test_the_self_test_allows_for_floats_that_round_to_another_step(tmp_path, rng):
    tool("zig")
    builder = ModelBuilder()
    weights = rng.normal(0, 0.2, (64, 64)).astype(np.float32)
    sums = builder.op("FULLY_CONNECTED", builder.input([2048, 64]), weights, None)
    steps = builder.op("QUANTIZE", sums, dtype="int16", quantization=(1e-4, 0))
    export(builder.build(steps), tmp_path, name="m", target="wasm", self_test=True)
    assert run_js(tmp_path, "console.log((await load()).selfTest())") is True


@pytest.mark.slow
def test_the_python_loader_needs_only_numpy(tmp_path):
    tool("zig")
    models = {"m": samples.delayed(), "n": samples.negation(HOSTILE), "o": samples.lookup()}
    for name, model in models.items():
        export(model, tmp_path, name=name, shared=True, self_test=True)
    hidden = "import sys; sys.modules.update(lucilite=None, llvmlite=None)"
    output_of(
        [sys.executable, "-c", f"{hidden}; import m; assert m.load().self_test()"], cwd=tmp_path
    )

    m, n, o = (runpy.run_path(str(tmp_path / f"{name}.py")) for name in models)
    a, b, x = m["load"](), m["load"](), np.float32([7, 8, 9])
    results = [a.run(x), a.run(x), b.run(x), a.reset() or a.run(x)]
    assert [each[0][0] for each in results] == [1, 7, 1, 1]
    assert n["INPUTS"][0]["name"] == HOSTILE
    with pytest.raises(ValueError, match=r"must be float32 \[3\]; it is float64 \[3\]"):
        a.run([7.0, 8.0, 9.0])
    with pytest.raises(RuntimeError, match="operator 0 GATHER refused"):
        o["load"]().run(np.int32([3]))

    export(
        samples.cache_update(), tmp_path, name="o", shared=True
    )  # This process keeps the old one.
    with pytest.raises(ImportError, match="is from another export"):
        runpy.run_path(str(tmp_path / "o.py"))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["armv7-linux"], indirect=True)
def test_a_shared_library_brings_the_compilers_runtime(target, tmp_path):
    tool("zig")
    builder = ModelBuilder()
    quotient = builder.op("FLOOR_DIV", builder.input([5], "int32"), np.int32([3, -7, 1, 2, 9]))
    export(builder.build(quotient), tmp_path, name="n", target=target, shared=True, self_test=True)
    assert b"__aeabi" in output_of([tool("readelf"), "-sW", tmp_path / "n.o"])
    assert b"__aeabi" not in output_of(["readelf", "-W", "--dyn-syms", tmp_path / "libn.so"])
    shutil.copy(tmp_path / "libn.so", tmp_path / "n.o")
    body = 'printf("%d", n_self_test(n));'
    assert run_c(tmp_path, body, "n", target=target, flags=[f"-Wl,-rpath,{tmp_path}"]) == "0"
