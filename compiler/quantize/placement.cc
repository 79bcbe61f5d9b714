#include "compiler/quantize/placement.h"

#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/integer_rules.h"
#include "compiler/quantize/wide.h"

namespace tallow::compiler {

Placement::Placement(const Module& module, const Method& method, const Quantization& quantization,
                     bool fuses_residuals)
    : fuses_residuals_(fuses_residuals) {
  const Graph& graph = method.graph;
  const auto add_float = [&](const Value* value) {
    if (quantization.int8_io && value->type == DType::kFloat32 && !value->constant)
      for_all_.insert(value);
  };
  std::for_each_n(graph.inputs.begin(), method.input_ranges.size(), add_float);
  FindIntegerNodes(module, graph);

  Values rounded = for_all_;
  std::unordered_set<const Node*> claimed;
  for (const Node* node : graph.nodes) {
    if (layers_.count(node) != 0 && rounded.count(node->inputs[0]) == 0)
      for_layers_.insert(node->inputs[0]);
    if (OnlyMoves(*node)) {
      if (rounded.count(node->inputs[0]) != 0) rounded.insert(node->output());
    } else if (integer_nodes_.count(node) != 0 && !IsFusedIntoReader(*node, claimed)) {
      for_all_.insert(node->output());
      rounded.insert(node->output());
    }
  }
  for (size_t i = 0; i < method.output_names.size(); ++i) {
    if (rounded.count(graph.outputs[i]) == 0) add_float(graph.outputs[i]);
  }
}

// Every layer, and the other nodes that lie on a way in int8 to a layer or an output. Rounding
// what only float operators read would lose accuracy for nothing.
void Placement::FindIntegerNodes(const Module& module, const Graph& graph) {
  Values possible = for_all_;
  for (const Node* node : graph.nodes) {
    for (const Value* input : node->inputs) readers_[input] = node;
    if (node->outputs.size() != 1 || node->output()->type != DType::kFloat32) continue;
    const bool is_unary = OnlyMoves(*node) || IsOfOneTensor(*node);
    const auto is_possible = [&](const Value* x) {
      return possible.count(x) != 0 || (is_unary && ScalarOf(x));
    };
    if (IsQuantizableLayer(module, *node)) layers_.insert(node);
    if (layers_.count(node) != 0 ||
        ((is_unary || node->Has(kHasInt8Form)) && !KeepsPrecision(module, *node) &&
         std::all_of(node->inputs.begin(), node->inputs.end(), is_possible))) {
      possible.insert(node->output());
    }
  }
  Values wanted(graph.outputs.begin(), graph.outputs.end());
  for (auto at = graph.nodes.rbegin(); at != graph.nodes.rend(); ++at) {
    const Node* node = *at;
    const bool leads_on = node->outputs.size() == 1 && possible.count(node->output()) != 0 &&
                          wanted.count(node->output()) != 0;
    if (layers_.count(node) == 0 && !leads_on) continue;
    integer_nodes_.insert(node);
    wanted.insert(node->inputs.begin(), node->inputs.end());
  }
}

// Whether the rules will make one operator of the node and its only reader.
bool Placement::IsFusedIntoReader(const Node& node,
                                  std::unordered_set<const Node*>& claimed) const {
  const auto found = readers_.find(node.output());
  if (found == readers_.end() || node.output()->uses > 1 ||
      integer_nodes_.count(found->second) == 0)
    return false;
  const Node& reader = *found->second;
  if (reader.op == &ops::kClamp || reader.op == &ops::kConcat) return true;
  // A clamp may belong to the node before it, and a table must begin at a dequantize.
  if (IsOfOneTensor(node)) return IsOfOneTensor(reader) && node.op != &ops::kClamp;
  return fuses_residuals_ && layers_.count(&node) != 0 && IsUnclamped(node) &&
         reader.op == &ops::kAdd && reader.inputs[0]->shape == reader.inputs[1]->shape &&
         !IsOfOneTensor(reader) && claimed.insert(&reader).second;
}

std::vector<const Value*> Placement::values() const {
  std::vector<const Value*> all(for_all_.begin(), for_all_.end());
  all.insert(all.end(), for_layers_.begin(), for_layers_.end());
  return all;
}

void Placement::Apply(Module& module, Method& method, const Activations& activations) const {
  Graph& graph = method.graph;
  Builder builder(module, graph.nodes);
  const auto rounded = [&](Value* value) {
    const auto found = activations.find(value);
    const std::optional<Scale> scale =
        found != activations.end() ? found->second.scale : std::nullopt;
    return scale ? Dequantize(Quantize(builder(value), *scale), *scale).value() : value;
  };
  std::unordered_map<const Value*, Value*> replacements;
  const auto define = [&](const std::vector<Value*>& values) {
    for (Value* value : values) {
      if (for_all_.count(value) != 0) replacements[value] = rounded(value);
    }
  };
  const auto replace = [&](std::vector<Value*>& values) {
    for (Value*& value : values) {
      if (const auto found = replacements.find(value); found != replacements.end())
        value = found->second;
    }
  };
  const std::vector<Node*> nodes = std::exchange(graph.nodes, {});
  define(graph.inputs);
  for (Node* node : nodes) {
    builder.set_debug_handle(node->debug_handle);
    replace(node->inputs);
    if (layers_.count(node) != 0 && for_layers_.count(node->inputs[0]) != 0)
      node->inputs[0] = rounded(node->inputs[0]);
    graph.nodes.push_back(node);
    define(node->outputs);
  }
  replace(graph.outputs);
}

void RoundActivations(Module& module, const Quantization& quantization,
                      const Activations& activations, bool fuses_residuals) {
  for (Method& method : module.methods) {
    Placement(module, method, quantization, fuses_residuals).Apply(module, method, activations);
    RoundWideNodes(module, method, activations);
  }
  RunRules(module, "integers", {IntegerRules(true, fuses_residuals), WideRules()});
}

}  // namespace tallow::compiler
