// The nodes that give or check Python numbers.
#include "compiler/frontends/pt2/node_importer.h"

namespace tallow::compiler {

bool NodeImporter::ImportScalarNode(const ExportedNode& node, const std::string& target) {
  AtenCall call(node, scope_, target);
  if (StartsWithAny(target, {"aten.item.", "aten._local_scalar_dense.", "aten.is_nonzero."})) {
    if (!call.results().empty() && call.results()[0]->kind == Argument::kSymbolic)
      BindNumber(scope_, *call.results()[0], call.self());
  } else if (StartsWithAny(target, {"aten._assert_scalar."}) && !is_conditional_) {
    ImportAssertion(call.size("self"));
  } else if (StartsWithAny(target, {"aten._assert_scalar.", "aten._assert_async."})) {
    builder_.EmitAll(ops::kAssert, {call.operand("self", DType::kBool)}, {});
  } else if (StartsWithAny(target, {"_operator.", "torch.sym_", "torch._sym_", "math.", "builtins.",
                                    "torch.fx.experimental.symbolic_shapes."})) {
    ImportArithmetic(node, target.substr(target.rfind('.') + 1));
  } else {
    // The file has a formula for each size. Ranges and types are checked where they arise.
    return StartsWithAny(target, {"aten.sym_", "aten._assert_tensor_metadata.", "profiler."});
  }
  return true;
}

void NodeImporter::ImportAssertion(const SymInt& condition) {
  for (const SymInt& count : scope_.symbols.assumed_plural) {
    if (condition == IsEqual(IsLess(count, 2), 0)) return;
  }
  const Origin& origin = builder_.module().origins[builder_.debug_handle()];
  builder_.Guard(condition, Text(condition, " at ", origin.source));
}

// PyTorch's formula for the result is simplified: it regroups floats, forgets NaN, and takes sizes
// for 2 or more. Where that can matter, the node is computed as Python would.
void NodeImporter::ImportArithmetic(const ExportedNode& node, const std::string& function) {
  if (node.outputs.size() != 1 || node.outputs[0].kind != Argument::kSymbolic) return;
  const Formula& formula = scope_.graph.scalars.at(node.outputs[0].text);
  const List<const Argument*> operands = node.SpreadInputs();
  const bool has_floats = std::any_of(operands.begin(), operands.end(), [&](const Argument* x) {
    return scope_.NumberKind(*x) == Argument::kFloat;
  });
  const bool is_int = formula.kind == Argument::kInt;
  if (is_int && !has_floats && function != "sym_min" && function != "sym_max") return;
  std::vector<Number> arguments;
  try {
    for (const Argument* operand : operands) arguments.push_back(scope_.Evaluate(*operand));
  } catch (const Failure&) {
    return;  // which is reported if anything needs the result
  }
  std::optional<Number> own = ApplyFunction(function, arguments);
  if (!own) return;
  if (formula.kind == Argument::kFloat) own = ApplyFunction("float", {*own});
  if (!own || (is_int && own->is_float)) return;
  if (!is_int) {
    scope_.numbers[node.outputs[0].text] = *own;
  } else if (!scope_.symbols.Correct(formula, *own)) {
    const SymInt recorded = scope_.symbols.Evaluate(formula).value;
    builder_.Guard(IsEqual(own->value, recorded), Text(own->value, " == ", recorded));
  }
}

void BindNumber(Scope& scope, const Argument& number, Expr value) {
  const Formula& formula = scope.graph.scalars.at(number.text);
  const bool is_float = formula.kind == Argument::kFloat;
  if (formula.kind == Argument::kBool) value = Cast(value, DType::kBool);
  const Expr scalar = Cast(value, is_float ? DType::kFloat64 : DType::kInt64);
  // A bool is written as a symbol compared with 1.
  Formula symbol = formula;
  if (formula.kind == Argument::kBool) symbol.text.erase(0, symbol.text.find("Symbol("));
  if (const std::optional<std::string> name = scope.symbols.Undefined(symbol)) {
    const Interval range = is_float ? Interval() : scope.symbols.RangeOf(*name);
    scope.symbols.Define(*name, {scope.builder.Bind(scalar, range), is_float});
    return;
  }
  const Expr expected = scope.Operand(number, scalar.type());
  scope.builder.EmitAll(ops::kAssert, {(scalar == expected) | (scalar != scalar)}, {});
}

}  // namespace tallow::compiler
