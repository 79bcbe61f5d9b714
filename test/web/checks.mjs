// The same checks run in node and in a page. test_web.py writes the files that they name.
import * as tallow from "./tallow/index.mjs";

const { Chat, Embedder, Executor, load, TallowError, Tokenizer, Transcriber } = tallow;
const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int64: BigInt64Array,
  int32: Int32Array,
  int16: Int16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

const floats = (...numbers) => ({ data: new Float32Array(numbers), shape: [numbers.length] });
const text = (value) =>
  JSON.stringify(value, (_, x) => (ArrayBuffer.isView(x) ? [...x].map(Number) : x));

function equal(actual, expected) {
  if (text(actual) !== text(expected)) throw new Error(`${text(actual)} is not ${text(expected)}`);
}

async function fails(code, words, action) {
  let error;
  try {
    await action();
  } catch (thrown) {
    error = thrown;
  }
  const isWhole = /\n {2}cause: .+\n {2}fix: {3}./s.test(error?.message);
  if (
    !(
      error instanceof TallowError &&
      error.code === code &&
      isWhole &&
      error.message.includes(words)
    )
  )
    throw new Error(`${action} gave ${error?.code}, ${error?.stack}`);
}

async function bytesOf(name) {
  const files = globalThis.process?.getBuiltinModule("fs");
  return new Uint8Array(files ? files.readFileSync(name) : await (await fetch(name)).arrayBuffer());
}

export async function runCases({ names, threads }) {
  const results = {};
  for (const name of names) {
    const program = await load(`${name}.tlw`, { threads });
    const shapes = JSON.parse(new TextDecoder().decode(await bytesOf(`${name}.json`)));
    const inputs = [];
    for (const [i, { type }] of program.inputs().entries())
      inputs.push({
        data: new ARRAYS[type]((await bytesOf(`${name}.${i}`)).buffer),
        shape: shapes[i],
      });
    const outputs = new Executor(program).run("forward", inputs);
    results[name] = outputs.map(({ data, ...rest }) => ({
      ...rest,
      bytes: [...new Uint8Array(data.buffer)],
    }));
    results.threads = program.threads;
  }
  return results;
}

export async function theInterface() {
  const bytes = await bytesOf("methods.tlw");
  const shifted = new Uint8Array(bytes.length + 3).subarray(3);
  shifted.set(bytes);
  for (const source of [shifted, bytes.buffer, new Blob([bytes]), new Response(bytes)])
    equal((await load(source)).metadata, { labels: "cat\n犬 😀" });
  const program = await load(new URL("methods.tlw", import.meta.url));
  equal(program.methods.toSorted(), ["add", "cast", "double", "forward", "noise", "repeat"]);
  equal(program.inputs()[0].shape, [-1, 2]);
  equal(
    program.outputs().map(({ type }) => type),
    ["float32", "int64"],
  );
  equal(program.inputs("double")[0].isMutated, true);

  const executor = new Executor(program, { seed: 1 });
  const twin = new Executor(program, { seed: 1n, device: "cpu" });
  equal([twin.device.kind, twin.device.reason], ["cpu", "the caller chose it"]);
  program.close();
  program.close();
  const [doubled, best] = executor.run("forward", [{ ...floats(1, 2, 4, 3), shape: [2, 2] }]);
  equal(
    [doubled.data, doubled.shape, best.data],
    [
      [2, 4, 8, 6],
      [2, 2],
      [1, 0],
    ],
  );
  equal(executor.run("forward", [{ ...floats(), shape: [0, 2] }])[0].shape, [0, 2]);
  const changed = floats(1, 2);
  equal([executor.run("double", [changed])[0].data, changed.data], [[6], [2, 4]]);
  const casts = executor.run("cast", [floats(0, 2)]).map(({ type, data }) => [type, data]);
  equal(Object.fromEntries(casts), {
    float64: [0, 2],
    int64: [0, 2],
    bool: [0, 1],
    float16: [0, 0x4000],
  });
  equal(executor.run("noise", [floats(0, 0)]), twin.run("noise", [floats(0, 0)]));

  executor.run("add", [floats(1, 2)]);
  const saved = executor.saveState(["total"]);
  executor.setState("total", floats(5, 5));
  executor.trim();
  equal(executor.run("add", [floats(1, 2)])[0].data, [6, 7]);
  twin.loadState(saved);
  equal(twin.getState("total").data, [1, 2]);
  twin.reset();
  equal(twin.getState("total").data, [0, 0]);
  equal(doubled.data, [2, 4, 8, 6]);
}

export async function errors() {
  const bytes = await bytesOf("methods.tlw");
  await fails(1, "missing.tlw", () => load("missing.tlw"));
  await fails(2, "", () => load(new Uint8Array()));
  await fails(2, "", () => load("checks.mjs"));
  await fails(3, "", () => load(bytes.subarray(0, bytes.length - 9)));
  await fails(7, "the source", () => load(42));
  await fails(7, "thread", () => load(bytes, { thread: 1 }));
  await fails(7, "await", () => new Executor(load(bytes)));
  const program = await load(bytes);
  await fails(7, "tallow-pretrained", () => new Chat(program));
  const executor = new Executor(program);
  await fails(7, "犬", () => executor.run("犬", []));
  await fails(7, "", () => executor.run("add", []));
  await fails(7, "", () => executor.run("add", [floats(1, 2), floats(1, 2)]));
  await fails(7, "typed array", () => executor.run("add", [{ data: [1, 2], shape: [2] }]));
  await fails(7, "a size", () => executor.run("add", [{ ...floats(1, 2), shape: [-1, -2] }]));
  await fails(8, "float64", () => executor.run("add", [{ data: new Float64Array(2), shape: [2] }]));
  await fails(8, "int8", () => executor.run("add", [{ ...floats(1, 2), type: "int8" }]));
  await fails(9, "3 elements", () => executor.run("add", [{ ...floats(1, 2, 3), shape: [2] }]));
  await fails(9, "[3]", () => executor.run("add", [floats(1, 2, 3)]));
  await fails(2, "saved state", () => executor.loadState(bytes));
  equal(executor.run("add", [floats(1, 2)])[0].data, [1, 2]);
  executor.close();
  await fails(7, "closed", () => executor.reset());
}

/** Gives how many of the damaged files were refused, and how many gave the sound one's answer. */
export async function damage() {
  const bytes = await bytesOf("version_1_all_xnnpack_float.tlw");
  const data = new Float32Array((await bytesOf("version_1_all_xnnpack_float.0")).buffer);
  const answer = async (file) => {
    const program = await load(file);
    return text(new Executor(program).run("forward", [{ data, shape: [2, 4, 10, 10] }]));
  };
  const sound = await answer(bytes);
  const counts = { refused: 0, harmless: 0 };
  for (let at = 0; at < bytes.length; at += at < 128 ? 1 : 13) {
    try {
      equal(await answer(bytes.with(at, bytes[at] ^ (1 << (at % 8)))), sound);
      ++counts.harmless;
    } catch (error) {
      if (![2, 3, 4].includes(error.code)) throw error;
      ++counts.refused;
    }
  }
  return counts;
}

export async function outOfMemory() {
  const program = await load("methods.tlw");
  const repeat = (executor, length) =>
    executor.run("repeat", [{ data: new Float32Array(length).fill(1), shape: [length] }])[0]
      .data[0];
  await fails(6, "", () => repeat(new Executor(program, { memoryLimit: 1e6 }), 1000));
  const executor = new Executor(program);
  await fails(6, "", () => repeat(executor, 60000));
  equal(repeat(executor, 10), 10);

  // Holds all memory, of which the second half has addresses that are negative as an int32.
  const holders = [];
  await fails(6, "", () => {
    for (const length of [5000, 1000, 200]) {
      try {
        for (;;) repeat(holders[holders.push(new Executor(program)) - 1], length);
      } catch (error) {
        if (length === 200 || error.code !== 6) throw error;
      }
    }
  });
  await fails(6, "no memory", () => load(new Uint8Array(1e8)));
  for (const holder of holders.splice(holders.length / 2)) holder.close();
  equal(repeat(executor, 5000), 5000);
  return holders.length;
}

export async function tasks() {
  const program = await load("chat.tlw");
  const chat = new Chat(program, { system: "Be brief." });
  const fresh = chat.save();
  for (const _ of chat.reply("?", { seed: 1 })) chat.cancel();
  equal(chat.info.ending, "cancelled");
  chat.restore(fresh);
  const reply = [...chat.reply("H\u00e9 \u{1f600}", { topK: 1, maxTokens: 12 })].join("");
  const answer = [...chat.reply("?", { jsonSchema: { enum: ["é", 3] }, seed: 2 })].join("");
  equal(["é", 3].includes(JSON.parse(answer)), true);
  await fails(7, "temperature", () => chat.reply("?", { temperature: "hot" }));
  await fails(7, "max_tokens", () => chat.reply("?", { max_tokens: 1 }));
  await fails(3, "", () => chat.restore(fresh.subarray(0, 300)));
  await fails(7, "", () => new Embedder(program));

  const tokenizer = new Tokenizer(program);
  const ids = tokenizer.encode("a\0\u{1f600}");
  equal(tokenizer.decode(ids), "a\0\u{1f600}");
  equal((await Tokenizer.load("llama/tokenizer.json")).encode("a\0\u{1f600}"), ids);
  await fails(15, "JSON", () => Tokenizer.load("checks.mjs"));
  const score = chat.score(ids).reduce((sum, x) => sum + x);
  const vector = new Embedder(await load("embedder.tlw")).embed(["a", "H\u00e9 there"])[1][5];

  const transcriber = new Transcriber(await load("whisper.tlw"));
  await fails(2, "recording", () => transcriber.transcribe(fresh));
  const wave = await bytesOf("speech.wav");
  const [{ text: speech, language }] = transcriber.transcribe(wave);
  const samples = Float32Array.from(new Int16Array(wave.buffer, 44), (level) => level / 32768);
  equal([transcriber.transcribe(samples, { rate: 16000 })[0].text, language], [speech, "en"]);
  return { reply, score, vector, speech };
}

export async function loadOnly(name) {
  return (await load(name)).threads;
}

export function members() {
  const own = (object) =>
    Object.getOwnPropertyNames(object ?? {}).filter((x) => x !== "constructor");
  return Object.entries(tallow).flatMap(([name, { prototype }]) => [name, ...own(prototype)]);
}

export async function dropOnTheExample(names) {
  const frame = Object.assign(document.createElement("iframe"), { src: "example/index.html" });
  await new Promise((resolve) =>
    document.body.appendChild(frame).addEventListener("load", resolve),
  );
  const page = frame.contentWindow;
  const status = page.document.querySelector("p");
  const change = () =>
    new Promise((resolve) => new MutationObserver(resolve).observe(status, { childList: true }));
  if (status.textContent.startsWith("Loading")) await change();
  const shown = [];
  for (const name of names) {
    const dataTransfer = new page.DataTransfer();
    dataTransfer.items.add(new page.File([await bytesOf(name)], name));
    page.dispatchEvent(new page.DragEvent("drop", { dataTransfer }));
    await change();
    shown.push([status, ...page.document.querySelectorAll("li")].map((x) => x.textContent));
  }
  return shown;
}

export function inWorker(call) {
  const worker = new Worker(import.meta.url, { type: "module" });
  worker.postMessage(call);
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => (data instanceof Error ? reject : resolve)(data);
    worker.onerror = reject;
  });
}

if (globalThis.WorkerGlobalScope) {
  addEventListener("message", ({ data }) => runCases(data).then(postMessage, postMessage));
}
