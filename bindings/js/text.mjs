import { count, wrongArgument } from "./errors.mjs";
import { Handle, Resource, using } from "./handle.mjs";
import { nativeFor } from "./modules.mjs";
import { create } from "./program.mjs";
import { read } from "./sources.mjs";
import { POINTER, TEXT } from "./structs.mjs";

/** @typedef {import("./native.mjs").Scope} Scope */
/** @typedef {import("./program.mjs").Program} Program */

/**
 * @param {Scope} scope
 * @param {ArrayLike<number>} ids
 */
export function copyIds(scope, ids) {
  if (typeof ids?.length !== "number") throw wrongArgument("the ids", ids, "an array of numbers");
  return scope.data(Int32Array.from(ids, (id) => count("an id", id, 0, 2 ** 31 - 1)));
}

/**
 * Calls a function that gives an array and its length.
 * @param {Scope} scope
 * @param {string} name
 * @param {number[]} values
 */
function askForArray(scope, name, ...values) {
  const result = scope.structs(TEXT, [{}]);
  scope.native.call(name, ...values, result, result + POINTER.bytes);
  const { data, size } = TEXT.read(scope.native.view, result);
  scope.undos.push(() => scope.native.invoke("tallow_tasks_free", data));
  return { data, size };
}

export class Tokenizer extends Handle {
  /** @param {Program | Resource} program */
  constructor(program) {
    super(program instanceof Resource ? program : create(program, "tokenizer", () => []));
  }

  /** @param {import("./index.d.mts").Source} source */
  static async load(source) {
    const [json, native] = await Promise.all([read(source), nativeFor(true, 1)]);
    const { value } = native.scoped((scope) =>
      scope.ask(POINTER, "tokenizer_load", scope.file("tokenizer.json", json)),
    );
    return new Tokenizer(new Resource(native, value, "tallow_tokenizer_free"));
  }

  /** @param {string} text */
  encode(text) {
    return using(this, (scope, self) => {
      const { data, size } = scope.text("the text", text);
      const ids = askForArray(scope, "tokenizer_encode", self, data, size);
      return new Int32Array(scope.native.copy(ids.data, ids.size * Int32Array.BYTES_PER_ELEMENT));
    });
  }

  /** @param {ArrayLike<number>} ids */
  decode(ids) {
    return using(this, (scope, self) => {
      const text = askForArray(scope, "tokenizer_decode", self, copyIds(scope, ids), ids.length);
      return scope.native.text(text.data, text.size);
    });
  }
}

export class Embedder extends Handle {
  /** @param {Program} program */
  constructor(program) {
    super(create(program, "embedder", () => [0]));
  }

  get width() {
    return using(this, ({ native }, self) => native.invoke("tallow_embedder_width", self));
  }

  /** @param {readonly string[]} texts */
  embed(texts) {
    if (!Array.isArray(texts)) throw wrongArgument("the texts", texts, "an array of strings");
    const rowBytes = this.width * Float32Array.BYTES_PER_ELEMENT;
    return using(this, (scope, self) => {
      const copies = Array.from(texts, (text) => scope.text("a text", text));
      const rows = scope.allocate(texts.length * rowBytes);
      scope.native.call("embedder_embed", self, scope.structs(TEXT, copies), texts.length, rows);
      return texts.map(
        (_, i) => new Float32Array(scope.native.copy(rows + i * rowBytes, rowBytes)),
      );
    });
  }
}
