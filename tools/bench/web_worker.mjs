// Runs a model once for each line of its input, and answers with a line. web.py starts it.
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const WARM_UP_MS = 2000; // the engine optimises what it has seen run
const [folder, model, scratch, threads] = process.argv.slice(2);
const { Executor, load } = await import(pathToFileURL(`${folder}/index.mjs`));

const program = await load(model, { threads: Number(threads) });
const executor = new Executor(program);
const inputs = program.inputs().map(({ type, shape }, i) => {
  const { buffer } = new Uint8Array(readFileSync(`${scratch}/${i}`));
  return { data: new (type === "int64" ? BigInt64Array : Float32Array)(buffer), shape };
});
const start = performance.now();
for (let runs = 0; runs < 3 || performance.now() - start < WARM_UP_MS; ++runs)
  writeFileSync(`${scratch}/result`, executor.run("forward", inputs)[0].data);
console.log();
for await (const _ of createInterface({ input: process.stdin })) {
  executor.run("forward", inputs);
  console.log();
}
