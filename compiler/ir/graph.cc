#include "compiler/ir/graph.h"

#include <unordered_set>

#include "compiler/ir/limits.h"

namespace tallow::compiler {

Data Data::Allocate(size_t bytes, uint8_t** contents) {
  *contents = new uint8_t[bytes + kTensorPadding];
  std::fill_n(*contents + bytes, kTensorPadding, 0);
  return {std::shared_ptr<const uint8_t[]>(*contents), {*contents, bytes}};
}

std::string Value::Describe() const { return Text(TypeName(type), " [", Join(shape), "]"); }

Value* Module::NewValue(DType type, Dims shape) {
  if (shape.size() > kMaxRank) {
    Unsupported(Text("a tensor has ", shape.size(), " dimensions, and the limit is ", kMaxRank));
  }
  Value& value = values_.emplace_back();
  value.type = type;
  value.shape = std::move(shape);
  return &value;
}

Node* Module::NewNode(Node node) {
  kNodes.Check(nodes_.size() + 1);
  Node& stored = nodes_.emplace_back(std::move(node));
  for (Value* output : stored.outputs) output->producer = &stored;
  return &stored;
}

bool Module::MayCompute(uint64_t bytes) {
  if (bytes > allowance_) return false;
  allowance_ -= bytes;
  return true;
}

void Module::ReleaseUnusedConstants() {
  std::unordered_set<const Value*> used;
  for (Method& method : methods) {
    ForEachGraph(method.graph, [&](const Graph& graph) {
      used.insert(graph.outputs.begin(), graph.outputs.end());
      for (const Node* node : graph.nodes) used.insert(node->inputs.begin(), node->inputs.end());
    });
  }
  for (Value& value : values_) {
    if (value.constant && used.count(&value) == 0) value.constant.reset();
  }
}

std::optional<Size> ViewOffset(const Node& node) {
  if (node.op == &ops::kReshape) return Size(0);
  if (node.op != &ops::kSlice) return std::nullopt;
  const Value& input = *node.inputs[0];
  const int axis = node.axis();
  const Size& start = node.ints[1];
  const Size& length = node.output()->shape[axis];
  // A slice that might be out of range stays a kernel, whose shape function says so.
  const bool in_range =
      start.bounds().min >= 0 && (input.shape[axis] - start - length).bounds().min >= 0;
  if (!in_range || Count(input.shape, 0, axis) != 1 || (node.ints[2] != 1 && length != 1)) {
    return std::nullopt;
  }
  return start * Count(input.shape, axis + 1) * ElementBytes(input.type);
}

}  // namespace tallow::compiler
