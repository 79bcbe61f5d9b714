// Computes the weights that a model derives from other weights, as a parametrization does.
//
// The rewriter folds one node at a time, if that adds little to the file. Here the steps on the way
// may be large, as long as their end is not.
#include <unordered_set>

#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

class ChainFolder {
 public:
  explicit ChainFolder(Module& module) : module_(module) {}

  void Visit(Node& node) {
    const auto is_fixed = [&](const Value* x) {
      return x->constant || order_.count(x->producer) != 0;
    };
    if (HasFixedSizes(node) && std::all_of(node.inputs.begin(), node.inputs.end(), is_fixed)) {
      order_.emplace(&node, order_.size());
      return;
    }
    for (Value*& input : node.inputs) {
      if (input->constant || !is_fixed(input) || input->producer->op == &ops::kExpand) continue;
      const auto [known, is_new] = folded_.emplace(input, input);
      if (is_new) known->second = Folded(input);
      input = known->second;
    }
  }

 private:
  // The nodes that lead to the value, in order. None if it is too large for the constants that they
  // read.
  std::map<size_t, const Node*> ChainOf(const Value* end) const {
    constexpr size_t kMostValues = 1000;
    int64_t budget = kFoldingGrowth;
    std::map<size_t, const Node*> chain;
    std::unordered_set<const Value*> seen;
    for (std::vector<const Value*> open = {end}; !open.empty();) {
      const Value* value = open.back();
      open.pop_back();
      if (!seen.insert(value).second) continue;
      if (seen.size() > kMostValues) return {};
      if (value->constant) {
        budget += 2 * static_cast<int64_t>(value->constant->bytes.size());
      } else if (chain.emplace(order_.at(value->producer), value->producer).second) {
        open.insert(open.end(), value->producer->inputs.begin(), value->producer->inputs.end());
      }
    }
    if (end->bytes().constant() > budget) return {};
    return chain;
  }

  Value* Folded(Value* end) {
    std::vector<Value*> computed;
    for (const auto& [position, node] : ChainOf(end)) {
      const std::vector<Data> results = Evaluate(module_, *node);
      if (results.empty()) break;
      for (size_t i = 0; i < results.size(); ++i) {
        computed.push_back(node->outputs[i]);
        computed.back()->constant = results[i];
      }
    }
    Value* folded = end->constant ? module_.NewValue(end->type, end->shape) : end;
    folded->constant = end->constant;
    for (Value* value : computed) value->constant.reset();
    return folded;
  }

  Module& module_;
  std::unordered_map<const Node*, size_t> order_;  // of the nodes that depend only on constants
  std::unordered_map<const Value*, Value*> folded_;
};

}  // namespace

void FoldComputedWeights(Module& module) {
  for (Method& method : module.methods) {
    ForEachGraph(method.graph, [&](Graph& graph) {
      ChainFolder folder(module);
      for (Node* node : graph.nodes) folder.Visit(*node);
    });
  }
}

}  // namespace tallow::compiler
