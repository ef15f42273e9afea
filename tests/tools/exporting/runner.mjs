// Like runner.c. The arguments are pairs: a module's URL, and its number of calls.
import { readFileSync } from "node:fs";

const [given, words, results] = [readFileSync(0), process.argv.slice(2), []];
let position = 0;

function next({ array, length }) {
  const start = position;
  position += length * array.BYTES_PER_ELEMENT;
  return new array(new Uint8Array(given.subarray(start, position)).buffer);
}

for (let at = 0; at < words.length; at += 2) {
  const model = await (await import(words[at])).load();
  for (let call = 0; call < Number(words[at + 1]); call++) {
    try {
      results.push(Int32Array.of(0), ...model.run(...model.inputs.map(next)));
    } catch (error) {
      if (!error.message.endsWith("refused a value")) throw error;
      results.push(Int32Array.of(1));
    }
  }
}
process.stdout.write(Buffer.concat(results.map((each) => Buffer.from(each.buffer))));
