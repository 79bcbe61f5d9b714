#include "compiler/frontends/tflite/importer.h"

#include "compiler/frontends/tflite/lowering.h"

namespace tallow::compiler::tflite {
namespace {

std::string NameIn(const flatbuffers::Vector<flatbuffers::Offset<file::NamedTensor>>* names,
                   int tensor) {
  kOperands.Check(SizeOf(names));
  for (size_t i = 0; i < SizeOf(names); ++i) {
    if (static_cast<int>(names->Get(i)->tensor()) == tensor) return TextOf(names->Get(i)->name());
  }
  return "";
}

// Converters mark nearly every batch as free, and LiteRT runs it at 1 until told otherwise.
std::vector<DeclaredSize> SizesOf(const file::Tensor& tensor) {
  const List<int> shape = ListOf<int>(tensor.shape());
  const List<int> signature = ListOf<int>(tensor.signature());
  const bool has_free =
      signature.size() == shape.size() && !shape.empty() &&
      (std::count(signature.begin() + 1, signature.end(), -1) != 0 || shape.size() == 1);
  std::vector<DeclaredSize> sizes(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sizes[axis].size = has_free && signature[axis] == -1 ? -1 : std::max(shape[axis], -1);
    sizes[axis].example = shape[axis];
  }
  return sizes;
}

DType BoundaryType(const file::Tensor& tensor) {
  if (tensor.type() == kComplexCode || tensor.type() == kInt4Code)
    Unsupported("it is of complex64 or int4");
  return TypeOf(tensor.type());
}

// Calls the function with each operator's subgraph, position and name.
template <typename Function>
void ForEachOperator(const file::Model& model, const Function& visit) {
  for (size_t number = 0; number < SizeOf(model.subgraphs()); ++number) {
    const file::Subgraph& graph = *model.subgraphs()->Get(number);
    for (size_t i = 0; i < SizeOf(graph.operators()); ++i)
      visit(graph, i, OperatorName(model, *graph.operators()->Get(i)));
  }
}

// An operator has no name, so it goes by that of its result.
Origin OriginIn(const file::Model& model, const file::Subgraph& graph, size_t index) {
  const file::Operator& op = *graph.operators()->Get(index);
  const std::string result =
      SizeOf(op.outputs()) > 0 ? TextOf(At(graph.tensors(), At(op.outputs(), 0)).name()) : "";
  return {OperatorName(model, op), result, Text("node ", index)};
}

}  // namespace

Importer::Importer(const SourceFile& source, const file::Model& file, ModelBuilder& model,
                   const std::string& name)
    : file_(file), model_(model), method_(model, name), tensors_(source, file, model.known) {}

Slot Importer::Read(Scope& scope, int tensor) {
  const file::Tensor& declared = At(scope.graph.tensors(), tensor);
  if (declared.is_variable())
    return {scope.region.state().at(variable_tensors_.at(&declared)).value()};
  if (const auto known = scope.slots.find(tensor); known != scope.slots.end()) return known->second;
  if (const Expr constant = tensors_.Constant(declared, scope.region.builder()))
    return scope.slots[tensor] = {constant.value()};
  if (!model_.refusals.empty()) throw AfterRefusal();
  throw Failure::Usual(Error::kDamagedFile, Text("nothing gives the tensor '",
                                                 TextOf(declared.name()), "' its contents"));
}

void Importer::Write(Scope& scope, int tensor, const Slot& slot) {
  const file::Tensor& declared = At(scope.graph.tensors(), tensor);
  scope.slots[tensor] = slot;
  if (!declared.is_variable()) return;
  Expr& state = scope.region.state().at(variable_tensors_.at(&declared));
  state = Reshape(Cast(scope.region.builder()(slot.value), state.type()), state.shape());
}

std::string Importer::VariableOf(const file::Operator& handle) const {
  const auto& variable = VerifiedAs<file::Variable>(handle.options(), tensors_.bytes());
  const std::string container = TextOf(variable.container());
  const std::string name = container + (container.empty() ? "" : "/") + TextOf(variable.name());
  return name.empty() ? "variable" : name;
}

void Importer::ImportOperator(Scope& scope, size_t index) {
  const file::Operator& op = *scope.graph.operators()->Get(index);
  const Origin origin = OriginIn(file_, scope.graph, index);
  const Lower* lower = FindLowering(origin.operator_name);
  if (lower == nullptr) throw AfterRefusal();
  kRecords.Check(operands_ += SizeOf(op.inputs()) + SizeOf(op.outputs()));
  scope.region.AtNode(origin,
                      [&] { Call(op, origin.operator_name, scope, *this).LowerWith(*lower); });
}

List<Slot> Importer::Run(int subgraph, Region& region, const Scope& caller,
                         const List<Slot>& inputs) {
  Scope scope = {region, At(file_.subgraphs(), subgraph), caller.depth + 1, caller.initializes};
  kGraphDepth.Check(scope.depth);
  kRecords.Check(operands_ += inputs.size() + SizeOf(scope.graph.outputs()));
  for (size_t i = 0; i < inputs.size(); ++i) scope.slots[At(scope.graph.inputs(), i)] = inputs[i];
  for (size_t i = 0; i < SizeOf(scope.graph.operators()); ++i) ImportOperator(scope, i);
  List<Slot> outputs;
  for (const int output : ListOf<int>(scope.graph.outputs()))
    outputs.push_back(Read(scope, output));
  return outputs;
}

void Importer::AddInput(Scope& scope, int index, const file::Signature* signature) {
  const file::Tensor& tensor = At(scope.graph.tensors(), index);
  DeclaredInput input = {
      {TextOf(tensor.name())}, BoundaryType(tensor), SizesOf(tensor), ScaleOf(tensor)};
  const std::string name = signature != nullptr ? NameIn(signature->inputs(), index) : "";
  if (!name.empty()) input.names.insert(input.names.begin(), name);
  scope.slots[index] = {method_.AddInput(input).value()};
}

// A block passes on all of its method's state, so that must be known before the first operator.
void Importer::AddState(const Scope& scope) {
  Builder& builder = scope.region.builder();
  const auto zeros = [&](const file::Tensor& tensor) {
    const Expr real = ZeroConstant(builder, DType::kFloat32, ListOf(tensor.shape()));
    return Cast(tensors_.Stored(tensor, real), TypeOf(tensor.type()));
  };
  Scope first = {scope.region, scope.graph, 0, true};
  std::set<int> initializers;
  ForEachOperator(file_, [&](const file::Subgraph& graph, size_t index, const std::string& name) {
    if (name == "CALL_ONCE")
      initializers.insert(
          VerifiedAs<file::TwoInts>(graph.operators()->Get(index)->options(), tensors_.bytes())
              .first());
    if (DrawsRandomNumbers(name)) method_.AddRandomCounter();
  });
  for (const int subgraph : initializers) Run(subgraph, scope.region, first, {});

  std::map<const file::Tensor*, std::string> handles;
  ForEachOperator(file_, [&](const file::Subgraph& graph, size_t index, const std::string& name) {
    const file::Operator& op = *graph.operators()->Get(index);
    const auto tensor = [&](const auto* list, size_t i) {
      return &At(graph.tensors(), At(list, i));
    };
    if (name == "VAR_HANDLE") handles[tensor(op.outputs(), 0)] = VariableOf(op);
    if ((name == "READ_VARIABLE" || name == "ASSIGN_VARIABLE") &&
        handles.count(tensor(op.inputs(), 0)) != 0) {
      const std::string& variable = handles[tensor(op.inputs(), 0)];
      if (scope.region.state().count(variable) == 0)
        method_.AddState(
            variable, zeros(*(name[0] == 'R' ? tensor(op.outputs(), 0) : tensor(op.inputs(), 1))));
    }
  });
  for (size_t number = 0; number < SizeOf(file_.subgraphs()); ++number) {
    const auto* all = file_.subgraphs()->Get(number)->tensors();
    for (size_t i = 0; i < SizeOf(all); ++i) {
      const file::Tensor& tensor = *all->Get(i);
      if (!tensor.is_variable()) continue;
      std::string name = TextOf(tensor.name());
      if (name.empty() || scope.region.state().count(name) != 0) name += Text("#", number, ".", i);
      method_.AddState(variable_tensors_[&tensor] = name, zeros(tensor));
    }
  }
}

void Importer::Run(const file::Signature* signature) {
  Scope scope = {method_.region(),
                 At(file_.subgraphs(), signature != nullptr ? signature->subgraph() : 0)};
  Builder& builder = scope.region.builder();
  const auto attempt = [&](const char* kind, const std::string& name,
                           const std::function<void()>& step) {
    return model_.refusals.Attempt([&] { Blame({"", {kind, name, ""}, ""}, step); });
  };
  const auto name_of = [&](int index) { return TextOf(At(scope.graph.tensors(), index).name()); };
  for (const int index : ListOf<int>(scope.graph.inputs()))
    attempt("an input", name_of(index), [&] { AddInput(scope, index, signature); });
  if (!attempt("the variables", "", [&] { AddState(scope); })) return;
  for (size_t i = 0; i < SizeOf(scope.graph.operators()); ++i) {
    if (!model_.refusals.Attempt([&] { ImportOperator(scope, i); }) || !model_.options.taps)
      continue;
    for (const int index : ListOf<int>(scope.graph.operators()->Get(i)->outputs())) {
      const auto slot = scope.slots.find(index);
      if (slot == scope.slots.end() || slot->second.value == nullptr ||
          At(scope.graph.tensors(), index).type() == kComplexCode)
        continue;
      method_.Tap(Text(index), OriginIn(file_, scope.graph, i), builder(slot->second.value));
    }
  }
  builder.set_debug_handle(0);
  for (const int index : ListOf<int>(scope.graph.outputs())) {
    attempt("an output", name_of(index), [&] {
      const file::Tensor& tensor = At(scope.graph.tensors(), index);
      const std::string name = signature != nullptr ? NameIn(signature->outputs(), index) : "";
      const DType type = BoundaryType(tensor);
      method_.AddOutput(name.empty() ? name_of(index) : name,
                        Cast(builder(Read(scope, index).value), type), ScaleOf(tensor));
    });
  }
  if (model_.refusals.empty()) method_.Finish();
}

void ImportModel(const SourceFile& source, ModelBuilder& model) {
  const auto& root = VerifiedRoot<file::Model>(source.contents->bytes(), source.path);
  model.module.CountWeight(source.contents->bytes().size());
  const size_t count = SizeOf(root.signatures());
  kMethods.Check(count);
  try {
    ForEachOperator(root, [&](const file::Subgraph& graph, size_t index, const std::string& name) {
      if (FindLowering(name) == nullptr)
        model.refusals.Add({"", OriginIn(root, graph, index), ""}, UnknownOperator());
    });
    for (size_t i = 0; i < std::max<size_t>(count, 1); ++i) {
      const file::Signature* signature = count > 0 ? root.signatures()->Get(i) : nullptr;
      const std::string only = source.method.empty() ? "forward" : source.method;
      Importer(source, root, model, count > 1 ? TextOf(signature->key()) : only).Run(signature);
    }
  } catch (const std::logic_error&) {
    RefuseDamaged(source.path, "one of its tables points to something that is not there");
  }
}

}  // namespace tallow::compiler::tflite
