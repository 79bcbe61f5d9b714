// Checks tallow/tasks.hpp on the files that test/bindings/task_models.py writes, in this folder.
#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>
#include <numeric>

#include "tallow/tasks.hpp"

namespace {

std::string Expected(const std::string& name) {
  std::ifstream file(name + ".expected");
  return {std::istreambuf_iterator<char>(file), {}};
}

void Require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

void CheckChat() {
  const tallow::Program program("chat.tlw");
  tallow::Chat chat(program, "Be brief.");
  tallow::ReplyOptions options;
  options.top_k = 1;
  options.max_tokens = 12;
  chat.Save("cpp.state");
  chat.Reply("?", {}, [&](std::string_view) { chat.Cancel(); });
  Require(chat.Info().ending == TALLOW_CANCELLED, "cancel");
  chat.Restore("cpp.state");
  Require(chat.Reply("H\u00e9 \U0001f600", options) == Expected("reply"), "reply");
  const std::string text = std::string("a\0", 2) + "\U0001f600";
  const tallow::Tokenizer tokenizer(program);
  Require(tokenizer.Decode(tokenizer.Encode(text)) == text, "tokenizer");
  const std::vector<float> scores = chat.Score(tokenizer.Encode(text));
  Require(std::fabs(std::accumulate(scores.begin(), scores.end(), -std::stod(Expected("score")))) <
              1e-3,
          "score");
  int code = 0;
  try {
    chat.Reply("\xff");
  } catch (const tallow::Error& error) {
    code = error.code();
  }
  Require(code == 11, "text that is no UTF-8");
}

}  // namespace

int main() try {
  CheckChat();
  const tallow::Tensor vectors =
      tallow::Embedder(tallow::Program("embedder.tlw")).Embed({"a", "H\u00e9 there"});
  Require(std::fabs(vectors.data<float>()[64 + 5] - std::stod(Expected("vector"))) < 1e-4, "embed");
  tallow::Transcriber transcriber(tallow::Program("whisper.tlw"));
  Require(transcriber.Transcribe("speech.wav").at(0).text == Expected("speech"), "transcribe");
} catch (const std::exception& error) {
  std::cerr << "failed: " << error.what() << '\n';
  return 1;
}
