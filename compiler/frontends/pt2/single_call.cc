#include "compiler/frontends/pt2/single_call.h"

#include "compiler/frontends/pt2/node_importer.h"

namespace tallow::compiler {
namespace {

// A .pt2 file's numbers for them, in the order of DType.
constexpr int kTypeCodes[kTypeCount] = {7, 8, 6, 13, 5, 4, 3, 2, 1, 12};

}  // namespace

SingleCall::SingleCall(Builder& builder, const std::string& target) : builder_(builder) {
  graph_.nodes.emplace_back().target = target;
}

Formula SingleCall::FormulaOf(const SymInt& size) {
  if (size.is_constant()) return {size.text(), size.constant()};
  const std::string name = Text("s", symbols_.size());
  symbols_[name] = size;
  return {"Symbol('" + name + "')", size.hint()};
}

Argument SingleCall::Declare(DType type, const List<std::optional<SymInt>>& sizes) {
  Argument argument;
  argument.kind = Argument::kTensor;
  argument.text = Text("t", graph_.tensors.size());
  TensorMeta& meta = graph_.tensors[argument.text];
  meta.type_code = kTypeCodes[static_cast<int>(type)];
  meta.offset = FormulaOf(0);
  SymInt stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    const std::optional<SymInt>& size = sizes[axis];
    meta.sizes.insert(
        meta.sizes.begin(),
        size ? FormulaOf(*size) : Formula{Text("Symbol('", argument.text, "_", axis, "')"), {}});
    meta.strides.insert(meta.strides.begin(), FormulaOf(stride));
    stride = stride * size.value_or(1);
  }
  return argument;
}

Argument SingleCall::Tensor(Expr x) {
  Argument argument = Declare(x.type(), {x.shape().begin(), x.shape().end()});
  tensors_[argument.text] = x.value();
  return argument;
}

Argument SingleCall::Size(const SymInt& size) {
  Argument argument;
  argument.kind = size.is_constant() ? Argument::kInt : Argument::kSymbolic;
  argument.integer = size.constant();
  argument.real = static_cast<double>(argument.integer);
  if (size.is_constant()) return argument;
  argument.text = Text("n", graph_.scalars.size());
  graph_.scalars[argument.text] = FormulaOf(size);
  return argument;
}

void SingleCall::Add(const std::string& name, const Argument& argument) {
  graph_.nodes[0].inputs.emplace_back(name, argument);
}

List<Expr> SingleCall::Lower(const std::vector<Result>& results, Expr* counter) {
  ExportedNode& node = graph_.nodes[0];
  node.outputs.clear();
  graph_.outputs.clear();
  for (const Result& result : results) {
    node.outputs.push_back(Declare(result.type, result.sizes));
    if (result.is_needed) graph_.outputs.push_back(node.outputs.back());
  }
  const ExportedProgram program;
  Symbols symbols(program);
  for (const auto& [name, size] : symbols_) symbols.Define(name, {size});
  Scope scope(graph_, symbols, builder_);
  for (const auto& [name, value] : tensors_)
    scope.tensors[name] = std::make_shared<TensorRef>(value, graph_.tensors.at(name));
  const TensorMeta counter_meta;
  if (counter != nullptr)
    scope.random_counter = std::make_shared<TensorRef>(counter->value(), counter_meta);
  Refusals unused;
  NodeImporter(scope, unused).ImportOperator(node, node.target);
  if (counter != nullptr) *counter = scope.random_counter->Read(builder_);
  List<Expr> values;
  for (const Argument& output : node.outputs)
    values.push_back(scope.tensors.count(output.text) != 0 ? scope.Ref(output)->Read(builder_)
                                                           : Expr());
  return values;
}

}  // namespace tallow::compiler
