// Time one exported model beside LiteRT.js, in turns. It runs in Node and in a browser.
const SAMPLE_MS = 2; // Longer than the step of a browser's clock.

// The result is each side's times, or else why LiteRT.js failed. A failure of ours is thrown.
export async function compare(litert, ours, content, inputBytes, seconds) {
  let position = 0;
  const arrays = ours.inputs.map(({ array, length }) => {
    const start = position;
    position += length * array.BYTES_PER_ELEMENT;
    return new array(inputBytes.slice(start, position).buffer);
  });
  const expected = ours.run(...arrays);
  try {
    return await timeBoth(litert, ours, content, arrays, expected, seconds);
  } catch (error) {
    return `LiteRT.js fails: ${error.message.split("\n")[0]}`;
  }
}

async function timeBoth(litert, ours, content, arrays, expected, seconds) {
  const theirs = await litert.loadAndCompile(content, { accelerator: "wasm" });
  const details = theirs.getInputDetails();
  const positionOf = ({ name }, at) => {
    const named = ours.inputs.findIndex((input) => input.name === name);
    return named < 0 ? at : named;
  };
  const ordered = details.map((each, at) => [arrays[positionOf(each, at)], [...each.shape]]);

  // Both sides take typed arrays, and give new ones.
  async function runTheirs(calls) {
    let results;
    for (let call = 0; call < calls; call++) {
      const inputs = ordered.map(([array, shape]) => new litert.Tensor(array, shape));
      const outputs = await theirs.run(inputs);
      results = outputs.map((tensor) => tensor.toTypedArray());
      [...inputs, ...outputs].forEach((tensor) => tensor.delete());
    }
    return results;
  }
  function runOurs(calls) {
    for (let call = 0; call < calls; call++) ours.run(...arrays);
  }

  // LiteRT.js can stop at an operator that it lacks, and say nothing.
  if (!(await runTheirs(1)).every((output) => expected.some((each) => isNear(each, output)))) {
    throw new Error("it gives other results");
  }

  const sides = [runOurs, runTheirs].map((run) => ({ run, calls: 1, times: [] }));
  for (const isWarmUp of [true, false]) {
    const end = performance.now() + 1000 * seconds; // The engine optimizes code once it is hot.
    for (let round = 0; round < 5 || performance.now() < end; round++) {
      for (const side of sides) {
        const start = performance.now();
        await side.run(side.calls);
        const elapsed = performance.now() - start;
        if (!isWarmUp) side.times.push(elapsed / side.calls / 1000);
        else if (elapsed < SAMPLE_MS) side.calls *= 2;
      }
    }
  }
  theirs.delete();
  return sides.map((side) => side.times);
}

// Roughly, because XNNPACK rounds in its own way.
function isNear(a, b) {
  const squares = (of) => a.reduce((sum, x, at) => sum + of(x, at) ** 2, 0);
  return a.length === b.length && squares((x, at) => x - b[at]) <= squares((x) => x) / 4;
}

// LiteRT.js expects a browser or a web worker, so pretend to be a worker.
async function inNode(packages, folder, seconds) {
  const { readFileSync } = await import("node:fs");
  const { createRequire } = await import("node:module");
  const { runInThisContext } = await import("node:vm");
  const core = `${packages}/@litertjs/core`;
  Object.assign(globalThis, { self: globalThis, require: createRequire(import.meta.url) });
  globalThis.importScripts = (file) => {
    globalThis.__dirname = `${core}/wasm`;
    runInThisContext(readFileSync(file, "utf8"));
  };
  const litert = await import(`${core}/dist/index.js`);
  await litert.loadLiteRt(`${core}/wasm/`);
  const ours = await (await import(`${folder}/model.mjs`)).load();
  const read = (name) => new Uint8Array(readFileSync(`${folder}/${name}`));
  return compare(litert, ours, read("model.tflite"), read("inputs.bin"), Number(seconds));
}

if (globalThis.process) console.log(JSON.stringify(await inNode(...process.argv.slice(2))));
