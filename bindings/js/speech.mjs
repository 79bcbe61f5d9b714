import { count, withDefaults, wrongArgument } from "./errors.mjs";
import { Handle, using } from "./handle.mjs";
import { create } from "./program.mjs";
import { SEGMENT, TRANSCRIBER_OPTIONS } from "./structs.mjs";

const MOST_INT32 = 2 ** 31 - 1;

/**
 * Does the work on the audio so far.
 * @param {import("./native.mjs").Scope} scope
 * @param {number} transcriber
 * @returns {import("./index.d.mts").Segment[]}
 */
function segmentsOf(scope, transcriber) {
  const segments = [];
  for (;;) {
    const { data, size, language, start, end } = scope.ask(
      SEGMENT,
      "transcriber_next",
      transcriber,
    );
    if (!data) return segments;
    const { native } = scope;
    segments.push({ text: native.text(data, size), language: native.text(language), start, end });
  }
}

export class Transcriber extends Handle {
  /**
   * @param {import("./program.mjs").Program} program
   * @param {import("./index.d.mts").TranscriberOptions} options
   */
  constructor(program, options = {}) {
    const { language, translate } = withDefaults(options, {
      language: undefined,
      translate: false,
    });
    super(
      create(program, "transcriber", (scope) => [
        scope.structs(TRANSCRIBER_OPTIONS, [
          { language: scope.string("language", language), translates: translate ? 1 : 0 },
        ]),
      ]),
    );
  }

  /**
   * @param {import("./index.d.mts").Bytes | Float32Array} audio
   * @param {import("./index.d.mts").AudioFormat} format
   */
  transcribe(audio, format = {}) {
    if (audio instanceof Float32Array) {
      this.reset();
      return [...this.feed(audio, format), ...this.finish()];
    }
    return using(this, (scope, self) => {
      scope.native.call("transcriber_open", self, scope.file("recording", audio));
      return segmentsOf(scope, self);
    });
  }

  /**
   * @param {Float32Array} samples
   * @param {import("./index.d.mts").AudioFormat} format
   */
  feed(samples, format = {}) {
    const { rate, channels } = withDefaults(format, { rate: 16000, channels: 1 });
    if (!(samples instanceof Float32Array))
      throw wrongArgument("the audio", samples, "a Float32Array");
    count("rate", rate, 1, MOST_INT32);
    count("channels", channels, 1, MOST_INT32);
    const frames = count("the samples for each channel", samples.length / channels);
    return using(this, (scope, self) => {
      scope.native.call("transcriber_feed", self, scope.data(samples), frames, rate, channels);
      return segmentsOf(scope, self);
    });
  }

  finish() {
    return using(this, (scope, self) => {
      scope.native.call("transcriber_finish", self);
      return segmentsOf(scope, self);
    });
  }

  reset() {
    using(this, ({ native }, self) => native.call("transcriber_reset", self));
  }
}
