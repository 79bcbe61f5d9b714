export { Chat } from "./chat.mjs";
export { TallowError } from "./errors.mjs";
export { Executor } from "./executor.mjs";
export { load, Program } from "./program.mjs";
export { Transcriber } from "./speech.mjs";
export { Embedder, Tokenizer } from "./text.mjs";
