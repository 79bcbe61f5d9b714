// Keeps a command from writing over a file that it reads.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/ir/failure.h"

namespace tallow::compiler {

inline void RefuseToReplace(const std::vector<std::string>& inputs, const std::string& output) {
  for (const std::string& input : inputs) {
    if (std::error_code ignored; std::filesystem::equivalent(input, output, ignored)) {
      throw Failure(Error::kBadCall, Text("the output '", output, "' is an input"),
                    "writing would destroy it", "give the output another name");
    }
  }
}

}  // namespace tallow::compiler
