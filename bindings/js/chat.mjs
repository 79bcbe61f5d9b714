import { count, withDefaults, wrongArgument } from "./errors.mjs";
import { Handle, using } from "./handle.mjs";
import { create } from "./program.mjs";
import { CHAT_INFO, CHAT_OPTIONS, REPLY_OPTIONS, TEXT } from "./structs.mjs";
import { copyIds } from "./text.mjs";

const ENDINGS = /** @type {const} */ ([
  "unfinished",
  "complete",
  "max_tokens",
  "stop_string",
  "context_full",
  "cancelled",
]);
const MODEL_DEFAULT = -1;
const MOST_TOKENS = 2 ** 32 - 1;
const REPLY_DEFAULTS = {
  temperature: 0.7,
  topK: MODEL_DEFAULT,
  topP: MODEL_DEFAULT,
  minP: MODEL_DEFAULT,
  repetitionPenalty: MODEL_DEFAULT,
  presencePenalty: 0,
  frequencyPenalty: 0,
  maxTokens: MOST_TOKENS,
  seed: undefined,
  stop: /** @type {string | readonly string[]} */ ([]),
  jsonSchema: undefined,
};

export class Chat extends Handle {
  // Tells the latest reply from those that it has ended.
  #replies = 0;

  /**
   * @param {import("./program.mjs").Program} program
   * @param {import("./index.d.mts").ChatOptions} options
   */
  constructor(program, options = {}) {
    const { system } = withDefaults(options, { system: undefined });
    super(
      create(program, "chat", (scope) => [
        scope.structs(CHAT_OPTIONS, [{ system: scope.string("system", system) }]),
      ]),
    );
  }

  /**
   * @param {string} text
   * @param {import("./index.d.mts").ReplyOptions} options
   */
  reply(text, options = {}) {
    const { seed, stop, jsonSchema, ...numbers } = withDefaults(options, REPLY_DEFAULTS);
    for (const [name, value] of Object.entries(numbers)) {
      if (typeof value !== "number") throw wrongArgument(name, value, "a number");
    }
    count("topK", numbers.topK, MODEL_DEFAULT, 2 ** 31 - 1);
    count("maxTokens", numbers.maxTokens, 0, MOST_TOKENS);
    const stops = typeof stop === "string" ? [stop] : stop;
    const schema = typeof jsonSchema === "string" ? jsonSchema : JSON.stringify(jsonSchema);
    using(this, (scope, self) => {
      const { data, size } = scope.text("the message", text);
      const pointers = {
        seed: scope.seed(seed),
        stops: scope.strings("stop", stops),
        stop_count: stops.length,
        json_schema: scope.string("jsonSchema", schema),
      };
      const given = scope.structs(REPLY_OPTIONS, [{ ...numbers, ...pointers }]);
      scope.native.call("chat_begin", self, data, size, given);
    });
    return this.#pieces(++this.#replies);
  }

  /** @param {number} reply */
  *#pieces(reply) {
    while (reply === this.#replies) {
      const piece = using(this, (scope, self) => {
        const { data, size } = scope.ask(TEXT, "chat_next", self);
        return data ? scope.native.text(data, size) : undefined;
      });
      if (piece === undefined) return;
      if (piece) yield piece;
    }
  }

  cancel() {
    using(this, ({ native }, self) => native.invoke("tallow_chat_cancel", self));
  }

  /** @returns {import("./index.d.mts").ChatInfo} */
  get info() {
    const { ending, replyTokens, heldTokens, context, computedTokens } = using(
      this,
      (scope, self) => scope.ask(CHAT_INFO, "chat_describe", self),
    );
    return { ending: ENDINGS[ending], replyTokens, heldTokens, context, computedTokens };
  }

  /** @param {ArrayLike<number>} tokens */
  score(tokens) {
    return using(this, (scope, self) => {
      const ids = copyIds(scope, tokens);
      const bytes = Math.max(tokens.length - 1, 0) * Float32Array.BYTES_PER_ELEMENT;
      const scores = scope.allocate(bytes);
      scope.native.call("chat_score", self, ids, tokens.length, scores);
      return new Float32Array(scope.native.copy(scores, bytes));
    });
  }

  reset() {
    using(this, ({ native }, self) => native.call("chat_reset", self));
  }

  save() {
    return using(this, (scope, self) =>
      scope.written("saved chat", (path) => scope.native.call("chat_save", self, path)),
    );
  }

  /** @param {import("./index.d.mts").Bytes} saved */
  restore(saved) {
    using(this, (scope, self) =>
      scope.native.call("chat_restore", self, scope.file("saved chat", saved)),
    );
  }
}
