import { explain } from "./errors.mjs";

/** @type {FinalizationRegistry<() => void>} */
const unreachable = new FinalizationRegistry((release) => release());

/**
 * An object in WebAssembly's memory. A model's bytes stay there until its program and all that
 * was made from it are closed.
 */
export class Resource {
  #holders = 1;
  #free;

  /**
   * @param {import("./native.mjs").Native} native
   * @param {number} address
   * @param {string} free The function that takes the address.
   * @param {Resource} [needed]
   */
  constructor(native, address, free, needed) {
    this.native = native;
    this.address = address;
    if (needed) ++needed.#holders;
    this.#free = () => {
      if (!native.fault) native.invoke(free, address);
      needed?.release();
    };
  }

  release() {
    if (--this.#holders === 0) this.#free();
  }
}

/** @type {WeakMap<object, Resource | undefined>} */
const resources = new WeakMap();

/** @param {Resource} resource */
const releasing = (resource) => () => resource.release();

/** What holds memory. The garbage collector frees that too, but does not know how much it is. */
export class Handle {
  /**
   * @param {Resource} resource
   */
  constructor(resource) {
    resources.set(this, resource);
    unreachable.register(this, releasing(resource), this);
  }

  /** Frees its memory now. A second call does nothing. */
  close() {
    resources.get(this)?.release();
    resources.set(this, undefined);
    unreachable.unregister(this);
  }
}

if (Symbol.dispose) Object.assign(Handle.prototype, { [Symbol.dispose]: Handle.prototype.close });

/**
 * Runs `use` with memory that is freed afterwards.
 * @template Result
 * @param {Handle} handle
 * @param {(scope: import("./native.mjs").Scope, address: number, resource: Resource) => Result} use
 */
export function using(handle, use) {
  const resource = resources.get(handle);
  if (!resource) {
    const what = `this ${handle.constructor.name} is closed`;
    throw explain(what, "close() has freed its memory", "make a new one");
  }
  return resource.native.scoped((scope) => use(scope, resource.address, resource));
}
