export const FILE_ACCESS = 1;
export const OUT_OF_MEMORY = 6;
export const BAD_CALL = 7;
export const WRONG_TYPE = 8;
export const WRONG_SHAPE = 9;
export const INTERNAL = 16;

/** Its message says what happened, the likely cause and what to do. */
export class TallowError extends Error {
  /**
   * @param {string} message
   * @param {number} code
   */
  constructor(message, code) {
    super(message);
    this.name = "TallowError";
    /** One of the numbers in docs/errors.md. */
    this.code = code;
  }
}

/**
 * @param {string} what
 * @param {string} cause
 * @param {string} fix
 */
export function explain(what, cause, fix, code = BAD_CALL) {
  return new TallowError(`${what}\n  cause: ${cause}\n  fix:   ${fix}`, code);
}

/** @param {number} bytes */
export function outOfMemory(bytes) {
  return explain(
    `there is no memory for ${bytes} bytes`,
    "WebAssembly has 4 GiB at most, and a browser may give less",
    "close what is no longer used, or take a smaller or a quantized model",
    OUT_OF_MEMORY,
  );
}

/**
 * @param {string} name
 * @param {unknown} value
 * @param {string} wanted
 */
export function wrongArgument(name, value, wanted) {
  const shown = typeof value === "object" && value ? `a ${value.constructor?.name}` : String(value);
  return explain(`${name} is ${shown.slice(0, 80)}`, `it must be ${wanted}`, "pass that");
}

/**
 * @param {string} name
 * @param {number} value
 */
export function count(name, value, least = 0, most = Number.MAX_SAFE_INTEGER) {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw wrongArgument(name, value, `a whole number from ${least} to ${most}`);
}

/**
 * Fills in the defaults. A misspelt option must not pass unnoticed.
 * @template {object} Given
 * @template {object} Defaults
 * @param {Given} given
 * @param {Defaults} defaults
 * @returns {Given & Defaults}
 */
export function withDefaults(given, defaults) {
  if (typeof given !== "object" || !given) throw wrongArgument("options", given, "an object");
  const entries = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name] of entries) {
    if (Object.hasOwn(defaults, name)) continue;
    const known = Object.keys(defaults).join(", ");
    throw explain(`there is no option '${name}'`, "it is misspelt", `choose from: ${known}`);
  }
  return /** @type {Given & Defaults} */ ({ ...defaults, ...Object.fromEntries(entries) });
}
