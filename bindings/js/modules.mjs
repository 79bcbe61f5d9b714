// Starts the WebAssembly modules. There is one with the tasks and one without, each with threads
// and without, and only those that are used get downloaded.
import { explain, FILE_ACCESS } from "./errors.mjs";
import { Native } from "./native.mjs";

const MOST_DEFAULT_THREADS = 8;

/** @type {Map<string, Promise<Native>>} */
const started = new Map();

function defaultThreads() {
  const logical =
    globalThis.navigator?.hardwareConcurrency ??
    globalThis.process?.getBuiltinModule("os").availableParallelism() ??
    1;
  // The others are likely to be slow cores, or second threads of the same ones.
  return Math.min(Math.max(logical >> 1, Math.min(logical, 2)), MOST_DEFAULT_THREADS);
}

/**
 * Bundlers need each name spelt out.
 * @param {boolean} hasTasks
 * @param {boolean} hasThreads
 */
async function instantiate(hasTasks, hasThreads) {
  const module = hasTasks
    ? await (hasThreads ? import("./wasm/tasks_threads.mjs") : import("./wasm/tasks.mjs"))
    : await (hasThreads ? import("./wasm/runtime_threads.mjs") : import("./wasm/runtime.mjs"));
  return await module.default({ printErr() {} });
}

/**
 * A page's policy may forbid workers, which shows only once they are tried.
 * @param {any} module
 * @param {number} count
 */
async function startWorkers(module, count) {
  const pool = module.PThread;
  /** @param {any} worker */
  const start = (worker) =>
    new Promise((resolve, reject) => {
      pool.loadWasmModuleToWorker(worker).then(resolve);
      const usual = worker.onerror;
      worker.onerror = (/** @type {Event} */ event) => {
        if (worker.loaded) return usual(event);
        event.preventDefault?.();
        reject(event);
      };
    });
  try {
    for (let i = 0; i < count; ++i) pool.allocateUnusedWorker();
    await Promise.all(pool.unusedWorkers.map(start));
  } catch (error) {
    pool.terminateAllThreads();
    throw error;
  }
  // Idle workers must not keep node from ending.
  for (const worker of pool.unusedWorkers) worker.unref?.();
  module.workers = count;
  return module;
}

/**
 * @param {boolean} hasTasks
 * @param {number} threads
 */
async function start(hasTasks, threads) {
  if (threads > 1) {
    try {
      return new Native(
        await startWorkers(await instantiate(hasTasks, true), threads - 1),
        threads,
      );
    } catch {
      return await nativeFor(hasTasks, 1);
    }
  }
  try {
    return new Native(await instantiate(hasTasks, false), 1);
  } catch (error) {
    throw explain(
      `cannot start Tallow's WebAssembly: ${error instanceof Error ? error.message : error}`,
      "the package's folder wasm is not served, or this engine lacks SIMD or may not compile",
      "serve the whole package, and allow 'wasm-unsafe-eval' in the content security policy",
      FILE_ACCESS,
    );
  }
}

/**
 * @param {boolean} hasTasks
 * @param {number} threads 0 for the default.
 * @returns {Promise<Native>}
 */
export async function nativeFor(hasTasks, threads) {
  const count = typeof SharedArrayBuffer === "undefined" ? 1 : threads || defaultThreads();
  const key = `${hasTasks} ${count}`;
  const known = started.get(key) ?? start(hasTasks, count);
  started.set(key, known);
  let native;
  try {
    native = await known;
  } finally {
    if ((!native || native.fault) && started.get(key) === known) started.delete(key);
  }
  return native.fault ? await nativeFor(hasTasks, threads) : native;
}
