// A graph is cut into phases that alternate between kernels (even) and the delegate (odd). Each
// node goes into the first phase of its kind that its inputs allow, which takes one walk and cannot
// be beaten on the number of phases.
#include "compiler/partition/partition.h"

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/example_call.h"
#include "compiler/ir/failure.h"
#include "compiler/passes/rewriter.h"
#include "runtime/core/budget.h"
#include "runtime/platform/heap.h"

namespace tallow::compiler {
namespace {

using Nodes = std::vector<Node*>;

void TrialBuild(const Backend& backend, const Node& node, const ConstantPool& weights) {
  // A small file may name huge tensors. Past this much memory, the trial proves nothing.
  constexpr uint64_t kMostBytes = 512 << 20;
  Budget budget(Heap());
  budget.set_limit(kMostBytes);
  ThrowIfFails([&](Diagnostic& diagnostic) {
    Owned<BackendStore> store;
    Owned<BackendSession> session;
    Owned<DelegateCall> call;
    const ExampleCall example(node, diagnostic);
    TALLOW_TRY(example.CheckShapes());
    TALLOW_TRY(backend.open(backend, weights, Heap(), diagnostic, &store));
    TALLOW_TRY(store->Verify(node.blob.data, diagnostic));
    TALLOW_TRY(store->OpenSession(budget, nullptr, diagnostic, &session));
    TALLOW_TRY(session->Instantiate(node.blob.data, diagnostic, &call));
    const Status status = call->Prepare(example.call());
    return budget.TakeRefusal() ? Status() : status;
  });
}

class Partitioner {
 public:
  Partitioner(Module& module, const Delegate& delegate, const std::set<std::string>& disabled,
              ConstantPool& weights)
      : module_(module), delegate_(delegate), disabled_(disabled), weights_(weights) {}

  void Run(Graph& graph) {
    is_in_loop_ = loops_.count(&graph) != 0;
    for (const Node* node : graph.nodes) {
      if (!is_in_loop_ && node->kind != NodeKind::kWhile) continue;
      for (const Graph& block : node->blocks) loops_.insert(&block);
    }
    std::map<int, Nodes> phases = AssignPhases(graph);
    // Backwards, so that it is known which results the later phases need.
    needed_ = {graph.outputs.begin(), graph.outputs.end()};
    for (auto at = phases.rbegin(); at != phases.rend(); ++at) {
      if (at->first % 2 == 1) at->second = DelegatePhase(at->second);
      for (const Node* node : at->second) needed_.insert(node->inputs.begin(), node->inputs.end());
    }
    graph.nodes.clear();
    for (const auto& [phase, nodes] : phases) {
      graph.nodes.insert(graph.nodes.end(), nodes.begin(), nodes.end());
    }
    RemoveDeadCode(graph);
  }

 private:
  std::string WhyNot(const Node& node) const {
    const std::string& aten = module_.origins[node.debug_handle].operator_name;
    const bool is_disabled = disabled_.count(node.op->name) + disabled_.count(aten) +
                                 disabled_.count(aten.substr(0, aten.rfind('.'))) >
                             0;
    if (is_disabled) return "it is in disabled_ops";
    if (is_in_loop_ && node.Has(kUpdatesInput) && delegate_.HasOwnMemory())
      return "each round of its loop would copy all of the tensor that it updates";
    return delegate_.WhyNot(node);
  }

  std::map<int, Nodes> AssignPhases(const Graph& graph) const {
    std::map<int, Nodes> phases;
    std::unordered_map<const Node*, int> phase_of;
    int floor = 0;
    for (Node* node : graph.nodes) {
      int phase = floor;
      for (const Value* input : node->inputs) {
        if (input->producer != nullptr) phase = std::max(phase, phase_of.at(input->producer));
      }
      if (node->kind == NodeKind::kKernel) node->note = WhyNot(*node);
      if (node->kind == NodeKind::kKernel && node->note.empty() && phase % 2 == 0 &&
          !delegate_.IsWorthAPartition(*node)) {
        node->note = "it is too light to start a partition";
      }
      const bool taken = node->kind == NodeKind::kKernel && node->note.empty();
      // A view is free on either side, so it starts no phase.
      if (!(taken && ViewOffset(*node)) && taken != (phase % 2 == 1)) ++phase;
      // Any later node may use the new symbol.
      if (node->kind == NodeKind::kBind) floor = phase;
      phase_of[node] = phase;
      phases[phase].push_back(node);
    }
    return phases;
  }

  // The nodes that replace one of the delegate's phases.
  Nodes DelegatePhase(const Nodes& nodes) {
    // A view that is read outside is made outside, where it costs no copy.
    Nodes inside;
    Nodes after;
    std::unordered_set<const Value*> read_inside;
    for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
      Node* node = *at;
      const bool is_view = ViewOffset(*node).has_value();
      if (is_view && needed_.count(node->output()) != 0) {
        after.push_back(node);
        needed_.insert(node->inputs[0]);
      }
      if (is_view && read_inside.count(node->output()) == 0) continue;
      inside.push_back(node);
      read_inside.insert(node->inputs.begin(), node->inputs.end());
    }
    std::reverse(inside.begin(), inside.end());
    try {
      after.push_back(Outline(inside));
      return {after.rbegin(), after.rend()};
    } catch (const Failure& failure) {
      for (Node* node : nodes) node->note = "its partition was refused: " + failure.headline();
      return nodes;
    }
  }

  // Preprocesses a copy of the nodes, so that they can stay if the delegate refuses.
  Node* Outline(const Nodes& nodes) {
    Node call;
    call.kind = NodeKind::kDelegate;
    Graph partition;
    std::unordered_map<const Value*, Value*> copies;
    const auto copy_of = [&](const Value* value) {
      Value* copy = copies[value] = module_.NewValue(value->type, value->shape);
      copy->constant = value->constant;
      copy->name = value->name;
      copy->dim_order = value->dim_order;
      return copy;
    };
    for (const Node* node : nodes) {
      Node copy = *node;
      for (Value*& input : copy.inputs) {
        if (copies.count(input) == 0) {
          partition.inputs.push_back(copy_of(input));
          if (!input->constant) call.inputs.push_back(input);
        }
        input = copies.at(input);
      }
      for (Value*& output : copy.outputs) {
        const bool is_result = needed_.count(output) != 0 && !ViewOffset(*node);
        if (is_result) call.outputs.push_back(output);
        output = copy_of(output);
        if (is_result) partition.outputs.push_back(output);
      }
      partition.nodes.push_back(module_.NewNode(std::move(copy)));
    }
    Preprocessed result = delegate_.Preprocess(module_, partition, weights_);
    call.blob = std::move(result.blob);
    call.blob.backend = delegate_.backend().name;
    call.blob.may_overwrite_inputs = delegate_.HasOwnMemory();
    call.ints = std::move(result.ints);
    TrialBuild(delegate_.backend(), call, weights_);
    return module_.NewNode(std::move(call));
  }

  Module& module_;
  const Delegate& delegate_;
  const std::set<std::string>& disabled_;
  ConstantPool& weights_;
  std::unordered_set<const Value*> needed_;
  std::unordered_set<const Graph*> loops_;
  bool is_in_loop_ = false;
};

}  // namespace

void Partition(Module& module, const Delegate& delegate, const std::set<std::string>& disabled,
               ConstantPool& weights) {
  Partitioner partitioner(module, delegate, disabled, weights);
  for (Method& method : module.methods) {
    ForEachGraph(method.graph, [&](Graph& graph) { partitioner.Run(graph); });
    CheckGraph(method.graph);
  }
}

}  // namespace tallow::compiler
