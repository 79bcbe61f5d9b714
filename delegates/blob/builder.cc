#include "delegates/blob/builder.h"

#include "compiler/ir/builder.h"

namespace tallow::blob {
void Builder::AddExternals(compiler::Module& module, compiler::Graph& partition) {
  for (const compiler::Value* input : partition.inputs) {
    if (!input->constant) ValueId(input);
  }
  input_count_ = values_.size();
  compiler::Builder builder(module, partition.nodes);
  for (compiler::Value* output : partition.outputs) {
    if (output->constant || value_ids_.count(output) != 0) {
      output = builder.Emit(ops::kReshape, {builder(output)}, output->type, output->shape).value();
    }
    ValueId(output);
  }
  output_count_ = values_.size() - input_count_;
}

void Builder::AddNode(uint8_t op, const compiler::Node& node) {
  std::vector<uint32_t> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = ValueId(node.inputs[i]);
  const uint32_t output = ValueId(node.output());
  const std::vector<uint32_t> ints = SizeIds(node.ints);
  nodes_.push_back(format::CreateNodeDirect(builder_, static_cast<format::Op>(op), &inputs, output,
                                            &ints, &node.floats));
  result_.blob.debug_handles.push_back(node.debug_handle);
  result_.blob.operators.emplace_back(node.op->name);
}

compiler::Preprocessed Builder::Finish(const char* identifier) {
  builder_.Finish(format::CreateGraphDirect(builder_, input_count_, output_count_,
                                            result_.ints.size(), &constants_, &values_, &nodes_),
                  identifier);
  result_.blob.data.assign(builder_.GetBufferPointer(),
                           builder_.GetBufferPointer() + builder_.GetSize());
  return std::move(result_);
}

uint32_t Builder::ValueId(const compiler::Value* value) {
  const auto [entry, is_new] = value_ids_.try_emplace(value, values_.size());
  if (is_new) {
    const std::vector<uint32_t> shape = SizeIds(value->shape);
    values_.push_back(
        format::CreateValueDirect(builder_, static_cast<uint8_t>(value->type), &shape,
                                  value->constant ? ConstantId(*value->constant) : 0));
  }
  return entry->second;
}

uint32_t Builder::ConstantId(const compiler::Data& data) {
  const uint64_t offset = weights_.Add(data);
  const auto [entry, is_new] =
      constant_ids_.try_emplace({offset, data.bytes.size()}, constants_.size());
  if (is_new) constants_.emplace_back(offset, data.bytes.size());
  return entry->second;
}

std::vector<uint32_t> Builder::SizeIds(const compiler::Dims& sizes) {
  std::vector<uint32_t> ids;
  for (const compiler::SymInt& size : sizes) {
    const auto [entry, is_new] = size_ids_.try_emplace(size.text(), result_.ints.size());
    if (is_new) result_.ints.push_back(size);
    ids.push_back(entry->second);
  }
  return ids;
}

}  // namespace tallow::blob
