#include "compiler/passes/rewriter.h"

#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/example_call.h"
#include "compiler/ir/failure.h"

namespace tallow::compiler {
namespace {

Value* Resolve(Value* value) {
  while (value->replacement != nullptr) value = value->replacement;
  return value;
}

void Replace(Value* old, Value* replacement) {
  old->replacement = replacement;
  replacement->uses += old->uses;
}

// The outputs' contents, or nothing if the node is better left to run.
std::vector<Data> Fold(Module& module, const Node& node) {
  if (!HasFixedSizes(node)) return {};
  int64_t budget = kFoldingGrowth;
  for (const Value* input : node.inputs) {
    if (!input->constant) return {};
    // Halves become floats. So do int8 weights, until the layers that read them become integer
    // ones.
    budget += (node.op == &ops::kDequantize ? 4 : 2) *
              static_cast<int64_t>(input->constant->bytes.size());
  }
  for (const Value* output : node.outputs) {
    if (output->bytes().constant() > budget) return {};
    budget -= output->bytes().constant();
  }
  return Evaluate(module, node);
}

bool IsMetAssertion(const Node& node) {
  if (node.op != &ops::kAssert) return false;
  const std::optional<Data>& truth = node.inputs[0]->constant;
  return truth && truth->bytes[0] != 0;
}

// Equal for nodes that give equal results.
std::string Fingerprint(const Node& node) {
  constexpr size_t kSmallConstant = 8;
  std::string key = node.op->name;
  const auto add_bytes = [&](const void* bytes, size_t count) {
    key.append(static_cast<const char*>(bytes), count);
  };
  const auto add_dims = [&](const Dims& dims) {
    for (const SymInt& size : dims) key += size.text() + ',';
    key += ';';
  };
  for (const Value* input : node.inputs) {
    if (input->constant && input->constant->bytes.size() <= kSmallConstant) {
      key += Text('c', input->Describe());
      add_bytes(input->constant->bytes.data(), input->constant->bytes.size());
    } else {
      const auto address = reinterpret_cast<uintptr_t>(input);
      key += 'v';
      add_bytes(&address, sizeof(address));
    }
  }
  for (const Value* output : node.outputs) {
    key += TypeName(output->type);
    add_dims(output->shape);
  }
  add_dims(node.ints);
  for (const double number : node.floats) add_bytes(&number, sizeof(number));
  return key;
}

// One walk over a graph, which rebuilds its list of nodes.
class Sweep {
 public:
  Sweep(const Rules& rules, Module& module, Graph& graph)
      : rules_(rules), graph_(graph), builder_(module, graph.nodes) {}

  bool Run() {
    RemoveDeadCode(graph_);
    // The permute that set it may be gone, and layout rules would then undo each other.
    for (const Node* node : graph_.nodes) {
      for (Value* input : node->inputs) input->permuted_as.clear();
    }
    for (Node* node : std::exchange(graph_.nodes, {})) {
      builder_.module().progress({});
      for (Value*& input : node->inputs) input = Resolve(input);
      for (Graph& block : node->blocks) SweepBlock(*node, block);
      if (IsMetAssertion(*node) ||
          (node->kind == NodeKind::kKernel && !node->outputs.empty() && Rewrite(*node))) {
        for (Value* input : node->inputs) --input->uses;
        changed_ = true;
      } else {
        graph_.nodes.push_back(node);
      }
    }
    for (Value*& output : graph_.outputs) output = Resolve(output);
    return changed_;
  }

 private:
  void SweepBlock(const Node& node, Graph& block) {
    // Constants go into a block directly, so that its nodes can fold and pack them.
    const size_t skipped = node.inputs.size() - block.inputs.size();
    const size_t first = node.kind == NodeKind::kWhile ? node.outputs.size() : 0;
    for (size_t i = first; i < block.inputs.size(); ++i) {
      if (node.inputs[skipped + i]->constant)
        block.inputs[i]->replacement = node.inputs[skipped + i];
    }
    changed_ |= Sweep(rules_, builder_.module(), block).Run();
  }

  bool Rewrite(const Node& node) {
    if (std::vector<Data> results = Fold(builder_.module(), node); !results.empty()) {
      for (size_t i = 0; i < results.size(); ++i) {
        Value* output = node.outputs[i];
        Replace(output, builder_.Constant(output->type, output->shape, results[i]).value());
      }
      return true;
    }
    builder_.set_debug_handle(node.debug_handle);
    for (const Rule& rule : rules_) {
      if (node.outputs.size() == 1 && (rule.op == nullptr || rule.op == node.op) &&
          Try(rule, node)) {
        return true;
      }
    }
    const auto [twin, is_new] = seen_.emplace(Fingerprint(node), &node);
    for (size_t i = 0; !is_new && i < node.outputs.size(); ++i) {
      Replace(node.outputs[i], twin->second->outputs[i]);
    }
    return !is_new;
  }

  bool Try(const Rule& rule, const Node& node) {
    try {
      const Expr result = rule.apply(builder_, node);
      if (!result) return false;
      Ensure(result.type() == node.output()->type, "a rule keeps the type");
      Replace(node.output(), Reshape(result, node.output()->shape).value());
      return true;
    } catch (const Failure& failure) {
      throw Failure::Usual(Error::kInternal, Text("the rule ", rule.name, " went wrong on ",
                                                  node.op->name, ": ", failure.headline()));
    }
  }

  const Rules& rules_;
  Graph& graph_;
  Builder builder_;
  std::unordered_map<std::string, const Node*> seen_;
  bool changed_ = false;
};

void CollectSymbols(const Node& node, std::vector<std::string>* names) {
  for (const SymInt& size : node.ints) size.CollectSymbols(names);
  for (const Value* output : node.outputs) {
    for (const SymInt& size : output->shape) size.CollectSymbols(names);
  }
  for (const Graph& block : node.blocks) {
    for (const Node* inner : block.nodes) CollectSymbols(*inner, names);
  }
}

}  // namespace

void RunPass(const std::string& name, const Rules& rules, Module& module, Graph& graph) {
  // Rules carry a change down the whole graph in one sweep, so real models need only a few.
  constexpr int kMaxSweeps = 50;
  for (int sweep = 0; sweep < kMaxSweeps && Sweep(rules, module, graph).Run(); ++sweep) {
  }
  RemoveDeadCode(graph);
  try {
    CheckGraph(graph);
  } catch (const Failure& failure) {
    throw Failure::Usual(Error::kInternal,
                         Text("the pass ", name, " broke the graph: ", failure.headline()));
  }
}

void RemoveDeadCode(Graph& graph) {
  for (Value* value : graph.inputs) value->uses = 0;
  for (Value* value : graph.outputs) value->uses = 0;
  for (const Node* node : graph.nodes) {
    for (Value* value : node->inputs) value->uses = 0;
    for (Value* value : node->outputs) value->uses = 0;
  }
  for (Value* value : graph.outputs) ++value->uses;

  std::unordered_set<std::string> used_symbols;
  std::vector<Node*> kept;
  for (auto at = graph.nodes.rbegin(); at != graph.nodes.rend(); ++at) {
    Node* node = *at;
    // Guards and assertions have no outputs, and stay.
    const bool live = node->kind == NodeKind::kBind
                          ? used_symbols.count(node->ints[0].text()) != 0
                          : node->outputs.empty() ||
                                std::any_of(node->outputs.begin(), node->outputs.end(),
                                            [](const Value* value) { return value->uses > 0; });
    if (!live) continue;
    kept.push_back(node);
    for (Value* input : node->inputs) ++input->uses;
    std::vector<std::string> names;
    CollectSymbols(*node, &names);
    used_symbols.insert(names.begin(), names.end());
  }
  graph.nodes.assign(kept.rbegin(), kept.rend());
}

Expr Rebuild(Builder& builder, const Node& node, const std::vector<Expr>& inputs, Dims shape,
             Attributes attributes) {
  builder.set_debug_handle(node.debug_handle);
  return builder.Emit(*node.op, inputs, node.output()->type, std::move(shape),
                      std::move(attributes));
}

std::vector<Expr> InputsOf(Builder& builder, const Node& node) {
  std::vector<Expr> inputs;
  inputs.reserve(node.inputs.size());
  for (Value* input : node.inputs) inputs.push_back(builder(input));
  return inputs;
}

}  // namespace tallow::compiler
