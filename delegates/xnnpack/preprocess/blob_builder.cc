#include "delegates/xnnpack/preprocess/blob_builder.h"

#include <numeric>

#include "compiler/ir/builder.h"
#include "compiler/ir/failure.h"

namespace tallow::xnnpack {
namespace {

using compiler::Join;
using compiler::Text;

void RequireDefaultDimOrder(const compiler::Value& input) {
  std::vector<int> expected(input.shape.size());
  std::iota(expected.begin(), expected.end(), 0);
  if (input.dim_order.empty() || input.dim_order == expected) return;
  throw compiler::Failure(
      Error::kDelegateFailed,
      Text("the placeholder '", input.name, "' has the dim order (", Join(input.dim_order),
           "), but the XNNPACK delegate needs (", Join(expected), ")"),
      "XNNPACK reads only contiguous tensors", "put an explicit permute before the partition");
}

}  // namespace

void BlobBuilder::AddExternals(compiler::Module& module, compiler::Graph& partition) {
  for (const compiler::Value* input : partition.inputs) {
    RequireDefaultDimOrder(*input);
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

void BlobBuilder::AddNode(schema::xnnpack::Op op, const compiler::Node& node) {
  std::vector<uint32_t> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = ValueId(node.inputs[i]);
  const uint32_t output = ValueId(node.output());
  const std::vector<uint32_t> ints = SizeIds(node.ints);
  nodes_.push_back(
      schema::xnnpack::CreateNodeDirect(builder_, op, &inputs, output, &ints, &node.floats));
  result_.blob.debug_handles.push_back(node.debug_handle);
  result_.blob.operators.emplace_back(node.op->name);
}

compiler::Preprocessed BlobBuilder::Finish() {
  schema::xnnpack::FinishGraphBuffer(
      builder_,
      schema::xnnpack::CreateGraphDirect(builder_, input_count_, output_count_, result_.ints.size(),
                                         &constants_, &values_, &nodes_));
  result_.blob.data.assign(builder_.GetBufferPointer(),
                           builder_.GetBufferPointer() + builder_.GetSize());
  return std::move(result_);
}

uint32_t BlobBuilder::ValueId(const compiler::Value* value) {
  const auto [entry, is_new] = value_ids_.try_emplace(value, values_.size());
  if (is_new) {
    const std::vector<uint32_t> shape = SizeIds(value->shape);
    values_.push_back(
        schema::xnnpack::CreateValueDirect(builder_, static_cast<uint8_t>(value->type), &shape,
                                           value->constant ? ConstantId(*value->constant) : 0));
  }
  return entry->second;
}

uint32_t BlobBuilder::ConstantId(const compiler::Data& data) {
  const uint64_t offset = weights_.Add(data);
  const auto [entry, is_new] = constant_ids_.try_emplace(offset, constants_.size());
  if (is_new) constants_.emplace_back(offset, data.bytes.size());
  return entry->second;
}

std::vector<uint32_t> BlobBuilder::SizeIds(const compiler::Dims& sizes) {
  std::vector<uint32_t> ids;
  for (const compiler::SymInt& size : sizes) {
    const auto [entry, is_new] = size_ids_.try_emplace(size.text(), result_.ints.size());
    if (is_new) result_.ints.push_back(size);
    ids.push_back(entry->second);
  }
  return ids;
}

}  // namespace tallow::xnnpack
