// Limits on what the compiler reads, far above real use. docs/safety.md lists them.
#pragma once

#include <cstdint>

#include "compiler/ir/failure.h"

namespace tallow::compiler {

struct Limit {
  void Check(uint64_t count) const {
    if (count <= most) return;
    throw Failure(Error::kUnsupportedModel, Text("the limit of ", most, " ", what, " is passed"),
                  "the file is damaged, or far larger than any real model",
                  "export it again, or split the model");
  }

  uint64_t most;
  const char* what;
};

inline constexpr Limit kJsonDepth = {200, "levels of nesting in JSON"};
inline constexpr Limit kExportedNodes = {1'000'000, "nodes in a graph"};
inline constexpr Limit kNodes = {10'000'000, "operators that are made while compiling"};
inline constexpr Limit kMetadataBytes = {256 << 20, "bytes of metadata"};
inline constexpr Limit kNameText = {4096, "bytes in the name of a result"};
inline constexpr Limit kSizeDepth = {500, "levels of nesting in a size"};
inline constexpr Limit kSizeTerms = {4096, "terms in a size"};
inline constexpr Limit kSizeText = {250'000, "characters in a size"};

}  // namespace tallow::compiler
