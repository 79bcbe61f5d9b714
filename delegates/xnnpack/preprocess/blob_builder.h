#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/partition/delegate.h"
#include "schema/xnnpack_graph_generated.h"

namespace tallow::xnnpack {

// Writes one partition as a blob.
class BlobBuilder {
 public:
  explicit BlobBuilder(compiler::ConstantPool& weights) : weights_(weights) {}

  // Gives external IDs to the inputs that are not constants, in order, and then to the outputs. An
  // output that needs an ID of its own gets a node that copies it. Must come first.
  void AddExternals(compiler::Module& module, compiler::Graph& partition);
  void AddNode(schema::xnnpack::Op op, const compiler::Node& node);
  compiler::Preprocessed Finish();

 private:
  uint32_t ValueId(const compiler::Value* value);
  uint32_t ConstantId(const compiler::Data& data);
  std::vector<uint32_t> SizeIds(const compiler::Dims& sizes);

  compiler::ConstantPool& weights_;
  flatbuffers::FlatBufferBuilder builder_;
  compiler::Preprocessed result_;
  uint32_t input_count_ = 0;
  uint32_t output_count_ = 0;
  std::vector<schema::xnnpack::Constant> constants_ = {{}};  // entry 0 means none
  std::vector<flatbuffers::Offset<schema::xnnpack::Value>> values_;
  std::vector<flatbuffers::Offset<schema::xnnpack::Node>> nodes_;
  std::unordered_map<const compiler::Value*, uint32_t> value_ids_;
  std::unordered_map<uint64_t, uint32_t> constant_ids_;  // by offset
  std::unordered_map<std::string, uint32_t> size_ids_;
};

}  // namespace tallow::xnnpack
