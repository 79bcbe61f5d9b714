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
inline constexpr Limit kRecords = {4'000'000, "nodes, tensors, attributes and names in a file"};
inline constexpr Limit kGraphDepth = {32, "levels of nesting in graphs and functions"};
inline constexpr Limit kMethods = {256, "methods in a file"};
inline constexpr Limit kOperands = {10'000, "inputs or outputs of a node"};
inline constexpr Limit kNodes = {10'000'000, "operators that are made while compiling"};
inline constexpr Limit kMetadataBytes = {256 << 20, "bytes of metadata"};
inline constexpr Limit kNameText = {4096, "bytes in the name of a result"};
inline constexpr Limit kSizeDepth = {500, "levels of nesting in a size"};
inline constexpr Limit kSizeTerms = {4096, "terms in a size"};
inline constexpr Limit kSizeText = {250'000, "characters in a size"};

}  // namespace tallow::compiler
