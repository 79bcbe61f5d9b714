export type Type =
  | "float32"
  | "float64"
  | "float16"
  | "bfloat16"
  | "int64"
  | "int32"
  | "int16"
  | "int8"
  | "uint8"
  | "bool";

/** A Uint16Array has the bits of float16 or bfloat16, and a Uint8Array may stand for bool. */
export type Elements =
  | Float32Array
  | Float64Array
  | Uint16Array
  | BigInt64Array
  | Int32Array
  | Int16Array
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray;

/** Contiguous, with the last dimension innermost. */
export interface Input {
  data: Elements;
  shape: readonly number[];
  /** By default, that of the array or of the model. */
  type?: Type;
}

/** Its data is the caller's own. */
export interface Tensor extends Input {
  shape: number[];
  type: Type;
}

export interface TensorInfo {
  name: string;
  type: Type;
  /** -1 where the size varies. */
  shape: number[];
  /** Unless the scale is 0, an int8 element q stands for (q - zeroPoint) * scale. */
  scale: number;
  zeroPoint: number;
  isMutated: boolean;
}

export type Bytes = ArrayBuffer | ArrayBufferView;
/** A string is a URL or, in node, a path. */
export type Source = Bytes | Blob | Response | URL | string;

/** Its message says what happened, the likely cause and what to do. */
export class TallowError extends Error {
  /** One of the numbers in docs/errors.md. */
  code: number;
}

/** The garbage collector frees its memory too, but does not know how much that is. */
declare class Handle {
  /** Frees its memory now. What was made from it goes on working. */
  close(): void;
}

export interface LoadOptions {
  /** Including the caller's. By default it follows the cores. Without shared memory, it is 1. */
  threads?: number;
}

/** Reads and verifies a .tlw file. */
export function load(source: Source, options?: LoadOptions): Promise<Program>;

/** RGBA, as in an ImageData. */
export interface Picture {
  data: Uint8ClampedArray | Uint8Array;
  width: number;
  height: number;
}

export interface PictureOptions {
  /** By default, the first of `forward`. Only its first size may vary. */
  input?: TensorInfo;
  /** For R, G and B: a number is (level / 255 - mean) / std. */
  mean?: readonly number[];
  std?: readonly number[];
}

export class Program extends Handle {
  private constructor();
  /** How many it really runs on. */
  readonly threads: number;
  readonly methods: string[];
  readonly metadata: Record<string, string>;
  readonly states: TensorInfo[];
  inputs(method?: string): TensorInfo[];
  outputs(method?: string): TensorInfo[];
  /** Crops the picture's middle, and resizes that to an input, as RGB. */
  fromPicture(picture: Picture, options?: PictureOptions): Tensor;
}

export interface ExecutorOptions {
  /** The most bytes that it may allocate. */
  memoryLimit?: number;
  /** Fixes the model's random numbers. */
  seed?: number | bigint;
  /** WebAssembly cannot reach Vulkan, so "gpu" is an error. */
  device?: "auto" | "cpu" | "gpu";
}

/** What a model runs on, and why. */
export interface DeviceInfo {
  kind: "cpu" | "gpu";
  name: string;
  reason: string;
}

export class Executor extends Handle {
  constructor(program: Program, options?: ExecutorOptions);
  readonly device: DeviceInfo;
  /** Inputs that the model changes are written back. */
  run(method: string, inputs?: readonly Input[]): Tensor[];
  /** Puts the state back to its initial values. */
  reset(): void;
  /** Frees the working memory, and keeps the state. */
  trim(): void;
  getState(name: string): Tensor;
  setState(name: string, tensor: Input): void;
  /** Gives the bytes of a saved state. A name may have * and ? in it. */
  saveState(names?: readonly string[]): Uint8Array;
  loadState(saved: Bytes): void;
}

export interface ChatOptions {
  system?: string;
}

/** As in docs/tasks.md. */
export interface ReplyOptions {
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repetitionPenalty?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  maxTokens?: number;
  seed?: number | bigint;
  stop?: string | readonly string[];
  jsonSchema?: object | string;
}

export interface ChatInfo {
  /** These two are of the latest reply. */
  ending: "unfinished" | "complete" | "max_tokens" | "stop_string" | "context_full" | "cancelled";
  replyTokens: number;
  /** In the cache, and the most that it can hold. */
  heldTokens: number;
  context: number;
  computedTokens: number;
}

export class Chat extends Handle {
  constructor(program: Program, options?: ChatOptions);
  readonly info: ChatInfo;
  /** Each piece is computed when it is asked for, and has whole characters. */
  reply(text: string, options?: ReplyOptions): Generator<string, void>;
  cancel(): void;
  /** The log-probability of each token but the first. */
  score(tokens: ArrayLike<number>): Float32Array;
  reset(): void;
  save(): Uint8Array;
  restore(saved: Bytes): void;
}

export class Tokenizer extends Handle {
  constructor(program: Program);
  /** From a tokenizer.json. */
  static load(source: Source): Promise<Tokenizer>;
  encode(text: string): Int32Array;
  decode(ids: ArrayLike<number>): string;
}

export class Embedder extends Handle {
  constructor(program: Program);
  readonly width: number;
  embed(texts: readonly string[]): Float32Array[];
}

export interface TranscriberOptions {
  /** A code such as "de". By default it is detected. */
  language?: string;
  /** Gives English. */
  translate?: boolean;
}

/** Of interleaved samples. By default, 16000 and 1. */
export interface AudioFormat {
  rate?: number;
  channels?: number;
}

/** Times are seconds from the start of the recording. */
export interface Segment {
  text: string;
  language: string;
  start: number;
  end: number;
}

export class Transcriber extends Handle {
  constructor(program: Program, options?: TranscriberOptions);
  /** Takes the bytes of a WAV, AIFF, FLAC or MP3 file, or samples from -1 to 1. */
  transcribe(audio: Bytes | Float32Array, format?: AudioFormat): Segment[];
  /** Gives segments once 30 seconds are waiting. */
  feed(samples: Float32Array, format?: AudioFormat): Segment[];
  finish(): Segment[];
  reset(): void;
}
