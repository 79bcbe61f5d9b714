// Calls into one WebAssembly module, and the memory that those take.
import { explain, INTERNAL, outOfMemory, TallowError, wrongArgument } from "./errors.mjs";
import { POINTER, SEED } from "./structs.mjs";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const MOST_BYTES = 2 ** 32 - 1;
const ALIGNMENT = 64;

/** @param {ArrayBufferView} view */
export const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

export class Native {
  /** @type {TallowError | undefined} After a trap, its memory cannot be trusted. */
  fault;
  #module;
  #view;

  /**
   * @param {any} module
   * @param {number} threads
   */
  constructor(module, threads) {
    this.#module = module;
    this.#view = new DataView(module.wasmMemory.buffer);
    this.threads = threads;
  }

  /** Any call may make the memory grow, and a view of it useless. */
  get view() {
    const buffer = this.#module.wasmMemory.buffer;
    if (this.#view.buffer !== buffer) this.#view = new DataView(buffer);
    return this.#view;
  }

  /**
   * @param {string} name
   * @param {number[]} values
   * @returns {number}
   */
  invoke(name, ...values) {
    if (this.fault) throw this.fault;
    try {
      return this.#module[`_${name}`](...values) >>> 0;
    } catch (error) {
      this.fault = explain(
        `WebAssembly stopped in ${name}: ${error}`,
        "this is a fault in Tallow, or the engine ran out of memory or stack",
        "load the model again, and report this",
        INTERNAL,
      );
      throw this.fault;
    }
  }

  /**
   * For a function of the C ABI that can fail.
   * @param {string} name
   * @param {number[]} values
   */
  call(name, ...values) {
    const error = this.invoke(`tallow_${name}`, ...values);
    if (!error) return;
    const message = this.text(this.invoke("tallow_error_message", error));
    const code = this.invoke("tallow_error_code", error);
    this.invoke("tallow_error_free", error);
    throw new TallowError(message, code);
  }

  /** @param {number} bytes */
  allocate(bytes) {
    const address = bytes <= MOST_BYTES && this.invoke("memalign", ALIGNMENT, Math.max(bytes, 1));
    if (!address) throw outOfMemory(bytes);
    return address;
  }

  /**
   * A view, which holds until the next call.
   * @param {number} address
   * @param {number} length
   */
  bytes(address, length) {
    return new Uint8Array(this.view.buffer, address, length);
  }

  /**
   * @param {number} address
   * @param {number} length
   * @returns {ArrayBuffer}
   */
  copy(address, length) {
    try {
      return this.bytes(address, length).slice().buffer;
    } catch {
      throw outOfMemory(length);
    }
  }

  /**
   * @param {number} address
   * @param {number} [length] By default, up to a zero.
   */
  text(address, length) {
    let count = length ?? 0;
    if (length === undefined) for (const { view } = this; view.getUint8(address + count); ) ++count;
    return decoder.decode(this.copy(address, count));
  }

  /**
   * Lends `use` memory, and frees that afterwards.
   * @template Result
   * @param {(scope: Scope) => Result} use
   */
  scoped(use) {
    const scope = new Scope(this);
    try {
      return use(scope);
    } finally {
      if (!this.fault) for (const undo of scope.undos.reverse()) undo();
    }
  }

  /** The module's own files, which are in memory. */
  get files() {
    return this.#module.FS;
  }
}

export class Scope {
  /** @type {(() => void)[]} */
  undos = [];

  /** @param {Native} native */
  constructor(native) {
    this.native = native;
  }

  /** @param {number} bytes */
  allocate(bytes) {
    const address = this.native.allocate(bytes);
    this.undos.push(() => this.native.invoke("free", address));
    return address;
  }

  /**
   * @param {ArrayBufferView} data
   * @param {number} padding Zeros that follow it.
   */
  data(data, padding = 0) {
    const address = this.allocate(data.byteLength + padding);
    const target = this.native.bytes(address, data.byteLength + padding);
    target.set(bytesOf(data));
    target.fill(0, data.byteLength);
    return address;
  }

  /**
   * @param {import("./structs.mjs").Struct} struct
   * @param {Record<string, number | bigint | readonly number[]>[]} list
   */
  structs(struct, list) {
    const address = this.allocate(struct.bytes * list.length);
    this.native.bytes(address, struct.bytes * list.length).fill(0);
    const { view } = this.native;
    for (const [i, values] of list.entries())
      struct.write(view, address + i * struct.bytes, values);
    return address;
  }

  /**
   * @param {string} name
   * @param {string} text
   */
  text(name, text) {
    if (typeof text !== "string") throw wrongArgument(name, text, "a string");
    const bytes = encoder.encode(text);
    return { data: this.data(bytes, 1), size: bytes.length };
  }

  /**
   * @param {string} name
   * @param {string | undefined} text
   */
  string(name, text) {
    if (text === undefined) return 0;
    const { data } = this.text(name, text);
    if (text.includes("\0")) throw wrongArgument(name, text, "a string without the character 0");
    return data;
  }

  /**
   * @param {string} name
   * @param {readonly string[]} list
   */
  strings(name, list) {
    if (!Array.isArray(list)) throw wrongArgument(name, list, "an array of strings");
    const pointers = Array.from(list, (text) => ({ value: this.string(name, text ?? null) }));
    return this.structs(POINTER, pointers);
  }

  /** @param {number | bigint | undefined} seed */
  seed(seed) {
    if (seed === undefined) return 0;
    if (typeof seed !== "bigint" && !Number.isInteger(seed))
      throw wrongArgument("seed", seed, "a whole number");
    return this.structs(SEED, [{ value: seed }]);
  }

  /**
   * Calls a function whose last argument is a struct that it fills.
   * @param {import("./structs.mjs").Struct} struct
   * @param {string} name
   * @param {number[]} values
   */
  ask(struct, name, ...values) {
    const address = this.structs(struct, [{}]);
    this.native.call(name, ...values, address);
    return struct.read(this.native.view, address);
  }

  /**
   * A file that goes with the scope. Messages show its name.
   * @param {string} name
   * @param {import("./index.d.mts").Bytes} contents
   */
  file(name, contents) {
    const view = contents instanceof ArrayBuffer ? new Uint8Array(contents) : contents;
    if (!ArrayBuffer.isView(view)) throw wrongArgument(`the ${name}`, contents, "a file's bytes");
    // It is only read, so it needs no copy.
    this.native.files.writeFile(name, bytesOf(view), { canOwn: true });
    this.undos.push(() => this.native.files.unlink(name));
    return this.string(name, name);
  }

  /**
   * The bytes that `write` leaves at a path.
   * @param {string} name
   * @param {(path: number) => void} write
   * @returns {Uint8Array}
   */
  written(name, write) {
    write(this.string(name, name));
    this.undos.push(() => this.native.files.unlink(name));
    return this.native.files.readFile(name);
  }
}
