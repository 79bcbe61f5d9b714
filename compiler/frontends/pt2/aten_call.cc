#include "compiler/frontends/pt2/aten_call.h"

#include <numeric>

#include "runtime/executor/size_arithmetic.h"

namespace tallow::compiler {
namespace {

void CollectNames(const Argument& argument, std::unordered_set<std::string>* names) {
  if (argument.kind == Argument::kTensor) names->insert(argument.text);
  for (const Argument& item : argument.items) CollectNames(item, names);
}

int Category(DType type) {
  if (type == DType::kBool) return 0;
  return IsFloat(type) ? 2 : 1;
}

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (Category(a) != Category(b)) return Category(a) > Category(b) ? a : b;
  if (ElementBytes(a) != ElementBytes(b)) return ElementBytes(a) > ElementBytes(b) ? a : b;
  return IsFloat(a) ? DType::kFloat32 : DType::kInt16;
}

}  // namespace

Scope::Scope(const ExportedGraph& graph, Symbols& symbols, Builder& builder)
    : graph(graph), symbols(symbols), builder(builder) {
  for (const Argument& output : graph.outputs) CollectNames(output, &read_names);
  for (const ExportedNode& node : graph.nodes) {
    for (const auto& [name, argument] : node.inputs) CollectNames(argument, &read_names);
  }
}

const std::shared_ptr<TensorRef>& Scope::Ref(const Argument& tensor) const {
  if (tensor.kind != Argument::kTensor)
    Unsupported("it has something else where a tensor should be");
  const auto found = tensors.find(tensor.text);
  if (found == tensors.end()) throw MissingOperand("the tensor " + tensor.text);
  return found->second;
}

const TensorMeta& Scope::Meta(const Argument& tensor) const {
  const auto found = graph.tensors.find(tensor.text);
  if (found == graph.tensors.end()) throw MissingOperand("the type of " + tensor.text);
  return found->second;
}

Argument::Kind Scope::NumberKind(const Argument& number) const {
  return number.kind == Argument::kSymbolic ? graph.scalars.at(number.text).kind : number.kind;
}

Number Scope::Evaluate(const Argument& number) const {
  switch (number.kind) {
    case Argument::kInt:
    case Argument::kBool:
      return {number.integer};
    case Argument::kFloat:
      return Number::Float(number.real);
    case Argument::kSymbolic:
      if (const auto own = numbers.find(number.text); own != numbers.end()) return own->second;
      return symbols.Evaluate(graph.scalars.at(number.text));
    default:
      Unsupported("it has something else where a real number should be");
  }
}

Expr Scope::Operand(const Argument& argument, DType type) const {
  if (argument.kind == Argument::kTensor) return Cast(Ref(argument)->Read(builder), type);
  const Number number = Evaluate(argument);
  if (!number.is_float) return builder.Integer(number.value, type);
  if (number.value.is_constant()) return builder.Real(DoubleOf(number.value.constant()), type);
  return Cast(builder.Emit(ops::kSizeValue, {}, DType::kFloat64, {},
                           ops::SizeValueAttrs<SymInt>{number.value}),
              type);
}

AtenCall::AtenCall(const ExportedNode& node, Scope& scope, std::string name)
    : node_(node), scope_(scope), name_(std::move(name)) {
  for (const Argument& output : node.outputs) {
    if (output.kind != Argument::kList) results_.push_back(&output);
    for (const Argument& item : output.items) results_.push_back(&item);
  }
  // These show in the results' recorded types and shapes, or mean nothing at inference.
  ignore({"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "keepdim",
          "cudnn_enable", "cudnn_enabled", "momentum", "sparse", "sparse_grad",
          "scale_grad_by_freq", "half_to_float", "out_int32"});
}

const Argument* AtenCall::find(Name name) {
  asked_.insert(name);
  for (const auto& [key, argument] : node_.inputs) {
    if (key == name) return argument.kind == Argument::kNone ? nullptr : &argument;
  }
  return nullptr;
}

const Argument& AtenCall::get(Name name) {
  const Argument* argument = find(name);
  if (argument == nullptr) Unsupported(Text("its form without '", name, "' is not supported"));
  return *argument;
}

bool AtenCall::is_literal(Name name) {
  const Argument* argument = find(name);
  if (parts_ && parts_->count(argument) != 0) return false;
  return argument != nullptr && argument->kind >= Argument::kInt &&
         argument->kind <= Argument::kBool;
}

void AtenCall::ignore(std::initializer_list<const char*> names) {
  asked_.insert(names.begin(), names.end());
}

AtenCall::Name AtenCall::argument_name(size_t position) const {
  return node_.inputs.at(position).first;
}

std::vector<std::string> AtenCall::Unread() const {
  std::vector<std::string> names;
  for (const auto& [name, argument] : node_.inputs) {
    if (argument.kind != Argument::kNone && asked_.count(name) == 0) names.push_back(name);
  }
  return names;
}

Expr AtenCall::tensor(Name name) { return has(name) ? Read(get(name)) : Expr(); }

bool AtenCall::is_complex(const Argument& argument) const {
  return argument.kind == Argument::kComplex ||
         (argument.kind == Argument::kTensor && scope_.Meta(argument).is_complex());
}

Complex AtenCall::complex(const Argument& argument) const {
  constexpr DType kPart = DType::kFloat32;
  if (!is_complex(argument)) return Complex::OfReal(scope_.Operand(argument, kPart));
  if (argument.kind == Argument::kTensor)
    return Complex::Unpacked(scope_.Ref(argument)->Read(builder()));
  return {builder().Real(argument.real, kPart), builder().Real(argument.imaginary, kPart)};
}

DType AtenCall::TypeOf(const Argument& tensor) const {
  return parts_ && is_complex(tensor) ? DType::kFloat32 : scope_.Meta(tensor).type();
}

Expr AtenCall::Read(const Argument& tensor) const {
  if (parts_ && parts_->count(&tensor) != 0) return parts_->at(&tensor);
  if (parts_ && is_complex(tensor)) Unsupported("one of its arguments cannot be complex");
  return scope_.Ref(tensor)->Read(builder());
}

Expr AtenCall::operand(Name name, DType type) {
  if (!has(name)) return {};
  const Argument& argument = get(name);
  const bool is_part = parts_ && (parts_->count(&argument) != 0 || is_complex(argument));
  return is_part ? Cast(Read(argument), type) : scope_.Operand(argument, type);
}

Expr AtenCall::promoted(Name name, DType common) {
  if (!has(name)) return {};
  // A float scalar keeps the precision of the computation.
  const bool is_scalar = get(name).kind != Argument::kTensor;
  const DType wide = ComputeType(common);
  return Cast(operand(name, is_scalar && IsFloat(common) ? wide : common), wide);
}

List<Expr> AtenCall::tensors(Name name) {
  List<Expr> list;
  for (const Argument& item : get(name).items) {
    list.push_back(item.kind == Argument::kNone ? Expr() : Read(item));
  }
  return list;
}

SymInt AtenCall::size(Name name, const SymInt& fallback) {
  const Dims list = sizes(name);
  if (list.size() > 1) Unsupported(Text("'", name, "' is a list"));
  return list.empty() ? fallback : list[0];
}

Dims AtenCall::sizes(Name name) {
  Dims list;
  const auto add = [&](const Argument& argument) {
    const Number number = scope_.Evaluate(argument);
    if (number.is_float) Unsupported(Text("'", name, "' is a float"));
    list.push_back(number.value);
  };
  if (const Argument* argument = find(name); argument != nullptr) {
    if (argument->kind != Argument::kList) add(*argument);
    for (const Argument& item : argument->items) add(item);
  }
  return list;
}

Dims AtenCall::sizes(Name name, size_t count, const Dims& fallback) {
  Dims list = sizes(name);
  if (list.empty()) list = fallback;
  if (list.size() == 1) list.assign(count, SymInt(list[0]));
  if (list.size() != count) Unsupported(Text("'", name, "' has ", list.size(), " entries"));
  return list;
}

int64_t AtenCall::integer(Name name, int64_t fallback) { return FixedValue(size(name, fallback)); }

double AtenCall::real(Name name, double fallback) {
  if (!has(name)) return fallback;
  const Number number = scope_.Evaluate(get(name));
  const int64_t value = FixedValue(number.value);
  return number.is_float ? DoubleOf(value) : static_cast<double>(value);
}

std::string AtenCall::text(Name name, const std::string& fallback) {
  return has(name) ? get(name).text : fallback;
}

int AtenCall::axis(Name name, int rank, int64_t fallback) {
  return WrapAxis(integer(name, fallback), rank);
}

List<int> AtenCall::axes(Name name, int rank) {
  List<int> list;
  for (const SymInt& axis : sizes(name)) list.push_back(WrapAxis(FixedValue(axis), rank));
  return list;
}

List<int> AtenCall::axes_or_all(Name name, int rank) {
  List<int> list = axes(name, rank);
  if (list.empty()) {
    list.resize(rank);
    std::iota(list.begin(), list.end(), 0);
  }
  return list;
}

DType AtenCall::CommonType(const std::vector<std::string>& names) {
  // Tensors with dimensions, then those without, then Python numbers. A later class counts only if
  // it brings a higher category.
  std::optional<DType> classes[3];
  for (Name name : names) {
    if (!has(name)) continue;
    const Argument& argument = get(name);
    int index = 2;
    DType type = DType::kInt64;
    if (argument.kind == Argument::kTensor) {
      const TensorMeta& meta = scope_.Meta(argument);
      index = meta.sizes.empty() ? 1 : 0;
      type = TypeOf(argument);
    } else if (scope_.NumberKind(argument) != Argument::kInt) {
      type = scope_.NumberKind(argument) == Argument::kBool ? DType::kBool : DType::kFloat32;
    }
    classes[index] = Promote(classes[index].value_or(type), type);
  }
  DType common = DType::kBool;
  for (const std::optional<DType>& type : classes) {
    if (type && Category(*type) > Category(common)) common = *type;
  }
  return common;
}

Dims AtenCall::shape(size_t result) const {
  return scope_.symbols.Shape(scope_.Meta(*results_.at(result)).sizes);
}

bool AtenCall::has_shape(size_t result) const {
  const List<Formula>& sizes = scope_.Meta(*results_.at(result)).sizes;
  return std::none_of(sizes.begin(), sizes.end(),
                      [&](const Formula& size) { return scope_.symbols.Undefined(size); });
}

bool AtenCall::is_read(size_t result) const {
  return result < results_.size() && scope_.read_names.count(results_[result]->text) != 0;
}

}  // namespace tallow::compiler
