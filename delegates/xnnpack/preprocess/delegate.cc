#include "delegates/xnnpack/preprocess/delegate.h"

#include <numeric>
#include <set>
#include <sstream>

#include "compiler/ir/builder.h"
#include "compiler/ir/failure.h"
#include "delegates/blob/builder.h"
#include "delegates/xnnpack/backend/backend.h"
#include "delegates/xnnpack/preprocess/passes.h"
#include "delegates/xnnpack/preprocess/slow_spots.h"
#include "delegates/xnnpack/preprocess/visitors.h"

namespace tallow::xnnpack {

namespace {

using compiler::Failure;
using compiler::Join;
using compiler::Text;

void RequireDefaultDimOrder(const compiler::Value& input) {
  std::vector<int> expected(input.shape.size());
  std::iota(expected.begin(), expected.end(), 0);
  if (input.dim_order.empty() || input.dim_order == expected) return;
  throw Failure(
      Error::kDelegateFailed,
      Text("the placeholder '", input.name, "' has the dim order (", Join(input.dim_order),
           "), but the XNNPACK delegate needs (", Join(expected), ")"),
      "XNNPACK reads only contiguous tensors", "put an explicit permute before the partition");
}

}  // namespace

Delegate::Delegate(const std::map<std::string, std::string>& specs) {
  std::set<std::string> known;
  for (const compiler::Rule& rule : Passes()) known.insert(rule.name);
  std::set<std::string> selected = known;
  for (const auto& [key, value] : specs) {
    if (key == "prefer") {
      if (value != "fastest" && value != "xnnpack") {
        throw Failure(Error::kBadCall, Text("the XNNPACK delegate cannot prefer '", value, "'"),
                      "the name is misspelt", "choose from: fastest, xnnpack");
      }
      if (value == "xnnpack" && specs.count("only") == 0) share_ = Share::kAll;
      continue;
    }
    if (key == "only") {
      if (value != "dynamic_linear") {
        throw Failure(Error::kBadCall, Text("the XNNPACK delegate cannot take only '", value, "'"),
                      "the name is misspelt", "choose from: dynamic_linear");
      }
      share_ = Share::kDynamicLinear;
      continue;
    }
    if (key != "passes") {
      throw Failure(Error::kBadCall, Text("the XNNPACK delegate has no option '", key, "'"),
                    "the name is misspelt, or belongs to another delegate",
                    "use: only, passes, prefer");
    }
    selected.clear();
    std::istringstream names(value);
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
      if (known.count(name) == 0) {
        throw Failure(Error::kBadCall, Text("the XNNPACK delegate has no pass '", name, "'"),
                      "the name is misspelt", "choose from: " + compiler::Join(known));
      }
      selected.insert(name);
    }
  }

  for (const compiler::Rule& rule : Passes()) {
    if (selected.count(rule.name) != 0) rules_.push_back(rule);
  }
}

const Backend& Delegate::backend() const { return kBackend; }

bool Delegate::IsWorthAPartition(const compiler::Node& node) const {
  return share_ != Share::kFasterOnAvx2 || IsHeavy(node);
}

// A node is taken if all that the passes make of it has a visitor.
std::string Delegate::WhyNot(const compiler::Node& node) const {
  if (share_ == Share::kDynamicLinear && node.op != &ops::kDynamicLinear)
    return "the delegate is limited to dynamically quantized linear layers";
  if (node.Has(kIsFused)) return "Tallow's own kernel is faster, by fusion or Winograd";
  compiler::Module scratch;
  compiler::Graph graph;
  compiler::Node copy = node;
  for (auto* values : {&copy.inputs, &copy.outputs}) {
    for (compiler::Value*& value : *values) {
      const std::optional<compiler::Data> constant = value->constant;
      value = scratch.NewValue(value->type, value->shape);
      value->constant = constant;
    }
  }
  graph.inputs = copy.inputs;
  graph.outputs = copy.outputs;
  graph.nodes = {scratch.NewNode(std::move(copy))};
  const auto rewrites = [&](const compiler::Rule& rule) { return rule.op == node.op; };
  if (std::any_of(rules_.begin(), rules_.end(), rewrites))
    RunPass("xnnpack", rules_, scratch, graph);
  for (const compiler::Node* part : graph.nodes) {
    if (std::string reason = WhyNoVisit(*part); !reason.empty()) return reason;
  }
  const char* slow_spot = share_ == Share::kFasterOnAvx2 ? FindSlowSpot(node) : nullptr;
  return slow_spot != nullptr ? slow_spot : "";
}

compiler::Preprocessed Delegate::Preprocess(compiler::Module& module, compiler::Graph& partition,
                                            compiler::ConstantPool& weights) const {
  RunPass("xnnpack", rules_, module, partition);
  for (const compiler::Value* input : partition.inputs) RequireDefaultDimOrder(*input);
  blob::Builder blob(weights);
  blob.AddExternals(module, partition);
  for (const compiler::Node* node : partition.nodes) {
    const std::optional<schema::xnnpack::Op> op = FindVisitor(*node);
    if (const std::string reason = WhyNoVisit(*node); !op || !reason.empty()) {
      const compiler::Origin& origin = module.origins[node->debug_handle];
      throw Failure(Error::kDelegateFailed,
                    Text("the XNNPACK delegate cannot take ", node->op->name, " from ",
                         origin.operator_name, " ", origin.source),
                    reason, "leave it out of the partition, with disabled_ops");
    }
    blob.AddNode(static_cast<uint8_t>(*op), *node);
  }
  return blob.Finish(schema::xnnpack::GraphIdentifier());
}

}  // namespace tallow::xnnpack
