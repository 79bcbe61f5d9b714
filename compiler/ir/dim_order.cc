#include "compiler/ir/dim_order.h"

#include <numeric>

#include "compiler/ir/builder.h"
#include "compiler/ir/example_call.h"

namespace tallow::compiler {

std::optional<List<int>> DenseDimOrder(const Dims& shape, const Dims& strides) {
  List<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto is_dense = [&] {
    SymInt expected = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (shape[*axis] != 1 && strides[*axis] != expected) return false;
      expected = expected * shape[*axis];
    }
    return true;
  };
  if (is_dense()) return List<int>();
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return strides[a].hint() > strides[b].hint(); });
  return is_dense() ? std::optional(order) : std::nullopt;
}

void UseDefaultDimOrder(Value& constant) {
  if (!constant.constant || constant.dim_order.empty()) return;
  const List<int> order = std::exchange(constant.dim_order, {});
  Dims stored;
  for (const int axis : order) stored.push_back(constant.shape[axis]);
  Module scratch;
  std::vector<Node*> nodes;
  Builder builder(scratch, nodes);
  Permute(builder.Constant(constant.type, stored, *constant.constant), Inverse(order));
  if (nodes.empty()) return;
  std::vector<Data> results;
  ThrowIfFails([&](Diagnostic& diagnostic) {
    return ExampleCall(*nodes[0], diagnostic).Evaluate(ops::kPermute, &results);
  });
  constant.constant = results[0];
}

void UseDefaultDimOrder(Module& module) {
  for (Method& method : module.methods) {
    ForEachGraph(method.graph, [](Graph& graph) {
      for (Value* output : graph.outputs) UseDefaultDimOrder(*output);
      for (const Node* node : graph.nodes) {
        for (Value* input : node->inputs) UseDefaultDimOrder(*input);
      }
    });
  }
}

}  // namespace tallow::compiler
