import { count, withDefaults, wrongArgument } from "./errors.mjs";
import { Handle, using } from "./handle.mjs";
import { bytesOf } from "./native.mjs";
import { create, portsOf, statesOf } from "./program.mjs";
import { DEVICE_INFO, EXECUTOR_OPTIONS, TENSOR } from "./structs.mjs";
import { copyIn, takeOut } from "./tensors.mjs";

/** @typedef {import("./index.d.mts").Input} Input */
/** @typedef {import("./index.d.mts").TensorInfo} TensorInfo */

// In the order of their numbers in the C ABI.
const DEVICES = ["auto", "cpu", "gpu"];

export class Executor extends Handle {
  #program;
  /** @type {Map<string, { ports: TensorInfo[], length: number }>} */
  #methods = new Map();

  /**
   * @param {import("./program.mjs").Program} program
   * @param {import("./index.d.mts").ExecutorOptions} options
   */
  constructor(program, options = {}) {
    const defaults = { memoryLimit: 0, seed: undefined, device: "auto" };
    const { memoryLimit, seed, device: name } = withDefaults(options, defaults);
    const device = DEVICES.indexOf(name);
    if (device < 0) throw wrongArgument("device", name, '"auto", "cpu" or "gpu"');
    const memory_limit = count("memoryLimit", memoryLimit);
    super(
      create(program, "executor", (scope) => [
        scope.structs(EXECUTOR_OPTIONS, [{ memory_limit, seed: scope.seed(seed), device }]),
      ]),
    );
    this.#program = using(program, (_, address) => address);
  }

  get device() {
    return using(this, (scope, self) => {
      const { device, name, reason } = scope.ask(DEVICE_INFO, "executor_device", self);
      const { native } = scope;
      return { kind: DEVICES[device], name: native.text(name), reason: native.text(reason) };
    });
  }

  /**
   * @param {string} method
   * @param {readonly Input[]} inputs
   */
  run(method, inputs = []) {
    return using(this, (scope, self) => {
      const name = scope.string("the method", method ?? null);
      if (!Array.isArray(inputs)) throw wrongArgument("the inputs", inputs, "an array of tensors");
      const { ports, length } = this.#methods.get(method) ?? {
        ports: portsOf(scope, this.#program, method, "input"),
        length: portsOf(scope, this.#program, method, "output").length,
      };
      this.#methods.set(method, { ports, length });
      const copies = Array.from(inputs, (tensor, i) =>
        copyIn(scope, `input '${ports[i]?.name ?? i}'`, tensor, ports[i]?.type),
      );
      const given = scope.structs(TENSOR, copies);
      const outputs = scope.structs(TENSOR, Array(length).fill({}));
      scope.native.call("executor_run", self, name, given, copies.length, outputs, length);
      for (const [i, { data }] of inputs.entries()) {
        if (ports[i].isMutated)
          bytesOf(data).set(scope.native.bytes(copies[i].data, data.byteLength));
      }
      return takeOut(scope, outputs, length);
    });
  }

  reset() {
    using(this, ({ native }, self) => native.call("executor_reset", self));
  }

  trim() {
    using(this, ({ native }, self) => native.call("executor_trim", self));
  }

  /** @param {string} name */
  getState(name) {
    return using(this, (scope, self) => {
      const tensor = scope.structs(TENSOR, [{}]);
      scope.native.call("executor_get_state", self, scope.string("the name", name), tensor);
      return takeOut(scope, tensor, 1)[0];
    });
  }

  /**
   * @param {string} name
   * @param {Input} tensor
   */
  setState(name, tensor) {
    using(this, (scope, self) => {
      const type = statesOf(scope, this.#program).find((state) => state.name === name)?.type;
      const copy = scope.structs(TENSOR, [copyIn(scope, `state '${name}'`, tensor, type)]);
      scope.native.call("executor_set_state", self, scope.string("the name", name), copy);
    });
  }

  /**
   * @param {readonly string[]} [names]
   * @returns {Uint8Array}
   */
  saveState(names) {
    return using(this, (scope, self) => {
      const list = names === undefined ? [0, 0] : [scope.strings("names", names), names.length];
      return scope.written("saved state", (path) =>
        scope.native.call("executor_save_state", self, path, ...list),
      );
    });
  }

  /** @param {import("./index.d.mts").Bytes} saved */
  loadState(saved) {
    using(this, (scope, self) =>
      scope.native.call("executor_load_state", self, scope.file("saved state", saved)),
    );
  }
}
