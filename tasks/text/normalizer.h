// The first step of tokenizing: from text to text.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tasks/json.h"

namespace tallow::tasks {

class Normalizer {
 public:
  using Step = std::function<std::string(std::string_view)>;

  explicit Normalizer(const Json& description);
  std::string operator()(std::string_view text) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace tallow::tasks
