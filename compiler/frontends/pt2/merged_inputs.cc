#include "compiler/frontends/pt2/merged_inputs.h"

namespace tallow::compiler {
namespace {

std::string LayoutOf(const TensorMeta& meta) {
  std::string text = Text(meta.type_code, " ", meta.offset.text);
  for (size_t i = 0; i < meta.sizes.size(); ++i)
    text += Text(" ", meta.sizes[i].text, ":", meta.strides[i].text);
  return text;
}

void RequireEqual(const Argument& first, const Argument& second, Scope& scope) {
  const Expr a = Flatten(scope.Ref(first)->Read(scope.builder));
  const Expr b = Flatten(scope.Ref(second)->Read(scope.builder));
  const Expr differ = Cast((a != b) & ((a == a) | (b == b)), DType::kInt64);
  const SymInt count = scope.builder.Bind(Reduce(ops::kSum, differ, {0}), {0, kUnbounded});
  scope.builder.Guard(IsEqual(count, 0), Text(first.text, " equals ", second.text,
                                              ", as one tensor was the example for both"));
}

}  // namespace

void GuardMergedInputs(const ExportedProgram& program, Scope& scope) {
  if (!program.examples_share_memory) return;
  std::map<std::string, std::vector<const Argument*>> read_later;  // by layout
  for (size_t i = program.input_roles.size(); i-- > 0;) {
    const Argument& input = program.graph.inputs[i];
    if (program.input_roles[i].kind != Role::kUser || input.kind != Argument::kTensor) continue;
    std::vector<const Argument*>& twins = read_later[LayoutOf(scope.Meta(input))];
    if (scope.read_names.count(input.text) != 0) {
      twins.push_back(&input);
    } else if (twins.size() == 1) {
      RequireEqual(input, *twins[0], scope);
    } else if (!twins.empty()) {
      throw Failure(Error::kUnsupportedModel,
                    Text("the graph reads another input in place of '", input.text, "'"),
                    "one tensor was the example for both, and torch.export merged them",
                    "export with a separate tensor for each input");
    }
  }
}

}  // namespace tallow::compiler
