// The structs of the C ABI, as wasm32 lays them out.

const SCALARS = /** @type {const} */ ({
  pointer: [4, "Uint32"],
  size: [4, "Uint32"],
  int32: [4, "Int32"],
  int64: [8, "BigInt64"],
  uint64: [8, "BigUint64"],
  float: [4, "Float32"],
  double: [8, "Float64"],
});
const MAX_RANK = 8;

/** @typedef {keyof typeof SCALARS} Scalar */

export class Struct {
  /** @param {Record<string, Scalar | [Scalar, number]>} fields An array has its length. */
  constructor(fields) {
    let end = 0;
    let alignment = 1;
    this.fields = Object.entries(fields).map(([name, type]) => {
      const [scalar, length] = Array.isArray(type) ? type : [type, 0];
      const [bytes, kind] = SCALARS[scalar];
      const offset = Math.ceil(end / bytes) * bytes;
      end = offset + bytes * Math.max(length, 1);
      alignment = Math.max(alignment, bytes);
      return { name, offset, bytes, kind, length };
    });
    this.bytes = Math.ceil(end / alignment) * alignment;
  }

  /**
   * @param {DataView} view
   * @param {number} address
   * @returns {Record<string, any>}
   */
  read(view, address) {
    const entries = this.fields.map(({ name, offset, bytes, kind, length }) => {
      const at = (i = 0) => Number(view[`get${kind}`](address + offset + i * bytes, true));
      return [name, length ? Array.from({ length }, (_, i) => at(i)) : at()];
    });
    return Object.fromEntries(entries);
  }

  /**
   * It leaves the fields that have no value as they are, and sets struct_size.
   * @param {DataView} view
   * @param {number} address
   * @param {Record<string, number | bigint | readonly number[]>} values
   */
  write(view, address, values) {
    for (const { name, offset, bytes, kind } of this.fields) {
      const given = name === "struct_size" ? this.bytes : (values[name] ?? []);
      for (const [i, value] of [given].flat().entries()) {
        const at = address + offset + i * bytes;
        if (kind === "BigInt64" || kind === "BigUint64")
          view[`set${kind}`](at, BigInt(value), true);
        else view[`set${kind}`](at, Number(value), true);
      }
    }
  }
}

export const POINTER = new Struct({ value: "pointer" });
export const SEED = new Struct({ value: "uint64" });
export const TEXT = new Struct({ data: "pointer", size: "size" });
export const TENSOR = new Struct({
  data: "pointer",
  capacity: "size",
  type: "int32",
  rank: "int32",
  sizes: ["int64", MAX_RANK],
  strides: "pointer",
});
export const TENSOR_INFO = new Struct({
  name: "pointer",
  type: "int32",
  rank: "int32",
  sizes: ["int64", MAX_RANK],
  scale: "float",
  zero_point: "int32",
  is_mutated: "int32",
});
export const PROGRAM_INFO = new Struct({ methods: "size", metadata: "size", states: "size" });
export const METADATA = new Struct({ key: "pointer", value: "pointer", value_size: "size" });
export const METHOD_INFO = new Struct({ inputs: "size", outputs: "size", signature: "pointer" });
export const EXECUTOR_OPTIONS = new Struct({
  struct_size: "size",
  threads: "int32",
  threads_of: "pointer",
  memory_limit: "uint64",
  seed: "pointer",
  device: "int64",
});
export const DEVICE_INFO = new Struct({ device: "int32", name: "pointer", reason: "pointer" });
// Only the first of its three planes has names.
export const FRAME = new Struct({
  format: "int32",
  width: "int32",
  height: "int32",
  rotation: "int32",
  data: "pointer",
  size: "size",
  row_stride: "size",
  pixel_stride: "size",
  other_planes: ["size", 8],
});
export const FRAME_OPTIONS = new Struct({
  struct_size: "size",
  mean: ["float", 3],
  std: ["float", 3],
  scale: "float",
  zero_point: "int32",
});
export const CHAT_OPTIONS = new Struct({
  struct_size: "size",
  threads: "int32",
  system: "pointer",
});
export const REPLY_OPTIONS = new Struct({
  struct_size: "size",
  temperature: "float",
  topK: "int32",
  topP: "float",
  minP: "float",
  repetitionPenalty: "float",
  presencePenalty: "float",
  frequencyPenalty: "float",
  maxTokens: "size",
  seed: "pointer",
  stops: "pointer",
  stop_count: "size",
  json_schema: "pointer",
});
export const CHAT_INFO = new Struct({
  ending: "int32",
  replyTokens: "size",
  heldTokens: "size",
  context: "size",
  computedTokens: "uint64",
});
export const TRANSCRIBER_OPTIONS = new Struct({
  struct_size: "size",
  threads: "int32",
  language: "pointer",
  translates: "int32",
});
export const SEGMENT = new Struct({
  data: "pointer",
  size: "size",
  language: "pointer",
  start: "double",
  end: "double",
});
