// From tokens back to text: what tokenizer.json calls the decoder.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tasks/json.h"

namespace tallow::tasks {

class Detokenizer {
 public:
  using Tokens = std::vector<std::string>;
  // With `keeps_bytes`, bytes that are no UTF-8 are not replaced.
  using Step = std::function<void(Tokens& tokens, bool keeps_bytes)>;

  explicit Detokenizer(const Json& description);
  std::string Join(Tokens tokens, bool keeps_bytes) const;

 private:
  std::vector<Step> steps_;
  const char* separator_;
};

}  // namespace tallow::tasks
