import { explain, FILE_ACCESS, OUT_OF_MEMORY, wrongArgument } from "./errors.mjs";
import { bytesOf } from "./native.mjs";

/** @param {string | URL | Response} source */
async function download(source) {
  const files = globalThis.process?.getBuiltinModule?.("fs/promises");
  if (files && !(source instanceof Response) && !/^(https?|blob|data):/i.test(`${source}`))
    return await files.readFile(/^file:/i.test(`${source}`) ? new URL(source) : source);
  const response = source instanceof Response ? source : await fetch(source);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return await response.arrayBuffer();
}

/**
 * @param {import("./index.d.mts").Source} source
 * @returns {Promise<Uint8Array>}
 */
export async function read(source) {
  if (ArrayBuffer.isView(source)) return bytesOf(source);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  const kinds = [URL, Response, Blob];
  if (typeof source !== "string" && !kinds.some((kind) => source instanceof kind))
    throw wrongArgument("the source", source, "bytes, a Blob, a Response, a URL or a path");
  try {
    return await read(source instanceof Blob ? await source.arrayBuffer() : await download(source));
  } catch (error) {
    const name =
      source instanceof Blob ? "the Blob" : source instanceof Response ? source.url : source;
    const what = `cannot read '${name}': ${error instanceof Error ? error.message : error}`;
    throw error instanceof RangeError
      ? explain(what, "it is too large to be read at once", "quantize the model", OUT_OF_MEMORY)
      : explain(
          what,
          "the address or the path is wrong, or the server does not let this page read it",
          "check it, and for another origin its CORS headers",
          FILE_ACCESS,
        );
  }
}
