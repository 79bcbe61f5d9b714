import { count, explain, WRONG_SHAPE, WRONG_TYPE, wrongArgument } from "./errors.mjs";
import { TENSOR } from "./structs.mjs";

// In the order of the C ABI.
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
export const TYPES = /** @type {Type[]} */ (Object.keys(ARRAYS));
const MAX_RANK = 8;
const PADDING = 16;

/** @typedef {import("./index.d.mts").Type} Type */

/** @param {readonly number[]} shape */
const elementsOf = (shape) => shape.reduce((product, size) => product * size, 1);

/**
 * Two types may share a kind of array. Then it is the one that the model expects.
 * @param {string} name
 * @param {import("./index.d.mts").Input} tensor
 * @param {Type} [expected]
 */
function typeOf(name, { data, type }, expected) {
  // Unlike instanceof, this holds for arrays from other frames.
  const kind = data[Symbol.toStringTag].replace("Clamped", "");
  const fitting = TYPES.filter(
    (own) => ARRAYS[own].name === kind || (own === "float16" && kind === "Float16Array"),
  );
  const found = type ?? fitting.find((own) => own === expected) ?? fitting[0];
  if (fitting.includes(found)) return found;
  const wanted = type ?? expected ?? "float32";
  throw explain(
    `the data of ${name} is a ${kind}`,
    `it cannot hold the type ${wanted}`,
    Object.hasOwn(ARRAYS, wanted) ? `pass a ${ARRAYS[wanted].name}` : `choose from: ${TYPES}`,
    WRONG_TYPE,
  );
}

/**
 * Copies it into the module, and gives the fields of its tallow_tensor.
 * @param {import("./native.mjs").Scope} scope
 * @param {string} name
 * @param {import("./index.d.mts").Input} tensor
 * @param {Type} [expected]
 */
export function copyIn(scope, name, tensor, expected) {
  const { data, shape } = tensor ?? {};
  if (!ArrayBuffer.isView(data) || data instanceof DataView || !Array.isArray(shape))
    throw wrongArgument(name, tensor, "{ data, shape }, with a typed array and an array");
  count(`the rank of ${name}`, shape.length, 0, MAX_RANK);
  for (const size of shape) count(`a size of ${name}`, size);
  if (elementsOf(shape) !== data.length) {
    throw explain(
      `${name} has ${data.length} elements`,
      `its shape, [${shape.join(", ")}], has ${elementsOf(shape)}`,
      "make the two agree",
      WRONG_SHAPE,
    );
  }
  return {
    type: TYPES.indexOf(typeOf(name, tensor, expected)),
    rank: shape.length,
    sizes: shape,
    data: scope.data(data, PADDING),
    capacity: data.byteLength + PADDING,
  };
}

/**
 * Copies out the tensors that Tallow has allocated, and frees them.
 * @param {import("./native.mjs").Scope} scope
 * @param {number} address
 * @param {number} length
 * @returns {import("./index.d.mts").Tensor[]}
 */
export function takeOut({ native, undos }, address, length) {
  const list = Array.from({ length }, (_, i) =>
    TENSOR.read(native.view, address + i * TENSOR.bytes),
  );
  for (const { data } of list) undos.push(() => native.invoke("tallow_tensor_free", data));
  return list.map((fields) => {
    const type = TYPES[fields.type];
    const shape = fields.sizes.slice(0, fields.rank);
    const bytes = elementsOf(shape) * ARRAYS[type].BYTES_PER_ELEMENT;
    return { data: new ARRAYS[type](native.copy(fields.data, bytes)), shape, type };
  });
}
