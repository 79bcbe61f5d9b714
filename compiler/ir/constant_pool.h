#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include "compiler/ir/graph.h"
#include "runtime/executor/backend.h"

namespace tallow::compiler {

// Lays out a section of constants, each aligned, and equal ones stored once. It copies nothing.
class ConstantPool final : public Weights {
 public:
  // Returns the constant's offset in the section.
  uint64_t Add(const Data& data);
  // Finds only what starts where a constant does.
  const void* Find(uint64_t offset, uint64_t bytes) const override;

  const std::map<uint64_t, Data>& entries() const { return entries_; }
  uint64_t bytes() const { return bytes_; }

 private:
  std::map<uint64_t, Data> entries_;
  std::unordered_multimap<uint64_t, uint64_t> offsets_by_checksum_;
  uint64_t bytes_ = 0;
};

}  // namespace tallow::compiler
