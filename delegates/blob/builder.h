#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "compiler/partition/delegate.h"
#include "delegates/blob/format.h"

namespace tallow::blob {

// Writes one partition as a blob.
class Builder {
 public:
  explicit Builder(compiler::ConstantPool& weights) : weights_(weights) {}

  // Gives external IDs to the inputs that are not constants, in order, and then to the outputs. An
  // output that needs an ID of its own gets a node that copies it. Must come first.
  void AddExternals(compiler::Module& module, compiler::Graph& partition);
  void AddNode(uint8_t op, const compiler::Node& node);
  compiler::Preprocessed Finish(const char* identifier);

 private:
  uint32_t ValueId(const compiler::Value* value);
  uint32_t ConstantId(const compiler::Data& data);
  std::vector<uint32_t> SizeIds(const compiler::Dims& sizes);

  compiler::ConstantPool& weights_;
  flatbuffers::FlatBufferBuilder builder_;
  compiler::Preprocessed result_;
  uint32_t input_count_ = 0;
  uint32_t output_count_ = 0;
  std::vector<format::Constant> constants_ = {{}};  // entry 0 means none
  std::vector<flatbuffers::Offset<format::Value>> values_;
  std::vector<flatbuffers::Offset<format::Node>> nodes_;
  std::unordered_map<const compiler::Value*, uint32_t> value_ids_;
  std::map<std::pair<uint64_t, size_t>, uint32_t> constant_ids_;  // by offset and size
  std::unordered_map<std::string, uint32_t> size_ids_;
};

}  // namespace tallow::blob
