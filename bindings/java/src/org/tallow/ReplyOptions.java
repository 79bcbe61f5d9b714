package org.tallow;

/** How a reply is written. What is not set is as the model's own files say. */
public final class ReplyOptions {
  private static final int MODEL_DEFAULT = -1;

  // In the order of tallow_reply_options.
  final float[] numbers = {0.7f, MODEL_DEFAULT, MODEL_DEFAULT, MODEL_DEFAULT, 0, 0};
  int topK = MODEL_DEFAULT;
  int maxTokens = Integer.MAX_VALUE;
  Long seed;
  String[] stops = {};
  String jsonSchema;

  /** 0 takes the likeliest token. The default is 0.7. */
  public ReplyOptions temperature(float value) {
    numbers[0] = value;
    return this;
  }

  public ReplyOptions topK(int value) {
    topK = value;
    return this;
  }

  public ReplyOptions topP(float value) {
    numbers[1] = value;
    return this;
  }

  public ReplyOptions minP(float value) {
    numbers[2] = value;
    return this;
  }

  public ReplyOptions repetitionPenalty(float value) {
    numbers[3] = value;
    return this;
  }

  public ReplyOptions presencePenalty(float value) {
    numbers[4] = value;
    return this;
  }

  public ReplyOptions frequencyPenalty(float value) {
    numbers[5] = value;
    return this;
  }

  public ReplyOptions seed(long value) {
    seed = value;
    return this;
  }

  /** The reply is JSON that fits it, unless it is cut short. */
  public ReplyOptions jsonSchema(String value) {
    jsonSchema = value;
    return this;
  }

  public ReplyOptions maxTokens(int value) {
    if (value < 0) throw TallowException.badCall("maxTokens is negative", "leave it out for no limit");
    maxTokens = value;
    return this;
  }

  /** The reply ends before the first of these. */
  public ReplyOptions stop(String... values) {
    stops = TallowException.notNull(values, "the array of stop strings").clone();
    return this;
  }
}
