import { count, explain, withDefaults, wrongArgument } from "./errors.mjs";
import { Handle, Resource, using } from "./handle.mjs";
import { nativeFor } from "./modules.mjs";
import { read } from "./sources.mjs";
import * as structs from "./structs.mjs";
import { copyIn, TYPES, takeOut } from "./tensors.mjs";

/** @typedef {import("./index.d.mts").TensorInfo} TensorInfo */

const MOST_THREADS = 64;
const TASK_KEY = new TextEncoder().encode("tallow.task\0");
// Where the file's header says which bytes hold the program, with its metadata.
const PROGRAM_SECTION = 24;

/** @type {WeakSet<Program>} */
const withTasks = new WeakSet();

/**
 * It only picks the module, which then verifies the file.
 * @param {Uint8Array} file
 */
function mentionsTask(file) {
  if (file.length < PROGRAM_SECTION + 16) return false;
  const header = new DataView(file.buffer, file.byteOffset + PROGRAM_SECTION, 16);
  const section = file.subarray(header.getUint32(0, true)).subarray(0, header.getUint32(8, true));
  for (let at = section.indexOf(TASK_KEY[0]); at >= 0; at = section.indexOf(TASK_KEY[0], at + 1)) {
    if (TASK_KEY.every((byte, i) => section[at + i] === byte)) return true;
  }
  return false;
}

/**
 * @param {import("./index.d.mts").Source} source
 * @param {import("./index.d.mts").LoadOptions} options
 */
export async function load(source, options = {}) {
  const { threads } = withDefaults(options, { threads: 0 });
  count("threads", threads, 0, MOST_THREADS);
  const file = await read(source);
  const hasTasks = mentionsTask(file);
  const native = await nativeFor(hasTasks, threads);
  const bytes = new Resource(native, native.allocate(file.length), "free");
  try {
    native.bytes(bytes.address, file.length).set(file);
    const { value } = native.scoped((scope) =>
      scope.ask(structs.POINTER, "program_load_buffer", bytes.address, file.length, 0),
    );
    const program = new Program(new Resource(native, value, "tallow_program_free", bytes));
    if (hasTasks) withTasks.add(program);
    return program;
  } finally {
    bytes.release();
  }
}

/**
 * @param {import("./native.mjs").Scope} scope
 * @param {number} length
 * @param {string} name
 * @param {number[]} values
 * @returns {TensorInfo[]}
 */
function describe(scope, length, name, ...values) {
  return Array.from({ length }, (_, i) => {
    const info = scope.ask(structs.TENSOR_INFO, name, ...values, i);
    return {
      name: scope.native.text(info.name),
      type: TYPES[info.type],
      shape: info.sizes.slice(0, info.rank),
      scale: info.scale,
      zeroPoint: info.zero_point,
      isMutated: info.is_mutated !== 0,
    };
  });
}

/**
 * @param {import("./native.mjs").Scope} scope
 * @param {number} program
 * @param {string} method
 * @param {"input" | "output"} kind
 */
export function portsOf(scope, program, method, kind) {
  const name = scope.string("the method", method);
  const length = scope.ask(structs.METHOD_INFO, "program_method", program, name)[`${kind}s`];
  return describe(scope, length, `program_${kind}`, program, name);
}

/**
 * @param {import("./native.mjs").Scope} scope
 * @param {number} program
 */
export function statesOf(scope, program) {
  const { states } = scope.ask(structs.PROGRAM_INFO, "program_describe", program);
  return describe(scope, states, "program_state", program);
}

/**
 * Makes an executor or a task.
 * @param {Program} program
 * @param {string} kind As in the C ABI.
 * @param {(scope: import("./native.mjs").Scope) => number[]} more The other arguments.
 */
export function create(program, kind, more) {
  if (!(program instanceof Program))
    throw wrongArgument("the program", program, "the result of `await load()`");
  if (kind !== "executor" && !withTasks.has(program)) {
    throw explain(
      `this program cannot make a ${kind}`,
      "it is not from tallow-pretrained",
      "compile the model with that, or run it with an Executor",
    );
  }
  return using(program, (scope, address, resource) => {
    const { value } = scope.ask(structs.POINTER, `${kind}_create`, address, ...more(scope));
    return new Resource(scope.native, value, `tallow_${kind}_free`, resource);
  });
}

export class Program extends Handle {
  get threads() {
    return using(this, (scope) => scope.native.threads);
  }

  get methods() {
    return using(this, (scope, self) => {
      const length = scope.ask(structs.PROGRAM_INFO, "program_describe", self).methods;
      return Array.from({ length }, (_, i) =>
        scope.native.text(scope.ask(structs.POINTER, "program_method_name", self, i).value),
      );
    });
  }

  /** @returns {Record<string, string>} */
  get metadata() {
    return using(this, (scope, self) => {
      const length = scope.ask(structs.PROGRAM_INFO, "program_describe", self).metadata;
      const entries = Array.from({ length }, (_, i) => {
        const { key, value, value_size } = scope.ask(structs.METADATA, "program_metadata", self, i);
        return [scope.native.text(key), scope.native.text(value, value_size)];
      });
      return Object.fromEntries(entries);
    });
  }

  get states() {
    return using(this, statesOf);
  }

  inputs(method = "forward") {
    return using(this, (scope, self) => portsOf(scope, self, method, "input"));
  }

  outputs(method = "forward") {
    return using(this, (scope, self) => portsOf(scope, self, method, "output"));
  }

  /**
   * @param {import("./index.d.mts").Picture} picture
   * @param {import("./index.d.mts").PictureOptions} options
   */
  fromPicture(picture, options = {}) {
    const defaults = { input: undefined, mean: [0, 0, 0], std: [1, 1, 1] };
    const { input = this.inputs()[0], mean, std } = withDefaults(options, defaults);
    for (const [name, list] of Object.entries({ mean, std })) {
      if (!Array.isArray(list) || list.length !== 3 || !list.every(Number.isFinite))
        throw wrongArgument(name, list, "three numbers");
    }
    const { data, width, height } = picture ?? {};
    return using(this, (scope) => {
      const pixels = copyIn(scope, "the picture", {
        data,
        shape: [height, width, 4],
        type: "uint8",
      });
      const plane = {
        data: pixels.data,
        size: data.length,
        row_stride: 4 * width,
        pixel_stride: 4,
      };
      const frame = scope.structs(structs.FRAME, [{ width, height, ...plane }]);
      const levels = { mean, std, scale: input.scale, zero_point: input.zeroPoint };
      const sizes = input.shape.map((size, i) =>
        size < 0 && i === 0 ? 1 : count("each size of the input", size),
      );
      count("the rank of the input", sizes.length, 3, 4);
      const fields = { type: TYPES.indexOf(input.type), rank: sizes.length, sizes };
      const tensor = scope.structs(structs.TENSOR, [fields]);
      scope.native.call("tensor_allocate", tensor);
      let result;
      try {
        scope.native.call(
          "frame_write",
          frame,
          scope.structs(structs.FRAME_OPTIONS, [levels]),
          tensor,
        );
      } finally {
        [result] = takeOut(scope, tensor, 1);
      }
      return result;
    });
  }
}
