#include "delegates/xnnpack/preprocess/visitors.h"

#include "compiler/ir/example_call.h"
#include "compiler/ir/failure.h"
#include "delegates/xnnpack/backend/node_table.h"

namespace tallow::xnnpack {

std::optional<schema::xnnpack::Op> FindVisitor(const compiler::Node& node) {
  for (const schema::xnnpack::Op op : schema::xnnpack::EnumValuesOp()) {
    if (KindOf(op).op == node.op) return op;
  }
  return std::nullopt;
}

std::string WhyNoVisit(const compiler::Node& node) {
  const std::optional<schema::xnnpack::Op> op = FindVisitor(node);
  if (!op) return compiler::Text("XNNPACK has no ", node.op->name);
  Diagnostic ignored;
  const compiler::ExampleCall example(node, ignored);
  if (!example.CheckShapes().ok() || !CheckCall(*node.op, example.call()).ok()) {
    return "its sizes depend on data";
  }
  if (const char* limit = FindLimit(KindOf(*op), example.call()); limit != nullptr) return limit;
  if (node.op == &ops::kConcat && node.inputs.size() > kMaxConcatInputs) {
    return compiler::Text("XNNPACK joins at most ", kMaxConcatInputs, " tensors");
  }
  // Each new value would pack the weights again.
  const bool is_convolution = node.Has(kHasWindow) && node.Has(kIsLayer | kIsQuantizedLayer);
  const auto is_fixed = [](const compiler::SymInt& size) { return size.is_constant(); };
  if (is_convolution && !std::all_of(node.ints.begin(), node.ints.end(), is_fixed)) {
    return "its padding or stride depends on the input's size";
  }
  return "";
}

}  // namespace tallow::xnnpack
