#include "compiler/frontends/onnx/call.h"

namespace tallow::compiler::onnx {

Call::Call(const NodeProto& node, List<Item> inputs, Attributes attributes, Scope& scope,
           Importer& importer)
    : node_(node),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      scope_(scope),
      importer_(importer) {
  // These show in the operands, concern types that Tallow lacks, or mean nothing at inference.
  ignore({"stash_type", "saturate", "round_mode", "precision", "softmax_precision", "seed",
          "hidden_size", "chunk_size", "consumed_inputs"});
}

List<Item> Call::LowerWith(Lower lower) {
  List<Item> results = lower(*this);
  for (const auto& [name, attribute] : attributes_) {
    if (asked_.count(name) == 0 && name.rfind("__", 0) != 0)
      Unsupported(Text("its attribute '", name, "' is not supported"));
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] && asked_inputs_.count(i) == 0)
      Unsupported(Text("its input number ", i, " is not supported"));
  }
  const auto is_float = [](const Item& x) {
    return x.tensor != nullptr && IsFloat(x.tensor->type);
  };
  const auto first = std::find_if(inputs_.begin(), inputs_.end(), is_float);
  // These say for themselves what type they give.
  const bool sets_type = name_has("Cast") || name() == "If" || name() == "Loop" ||
                         name() == "Scan" ||
                         attributes_.count("dtype") + attributes_.count("output_dtype") != 0;
  for (Item& result : results) {
    if (result.tensor != nullptr)
      result.tensor = region().WithShortSizes(builder()(result.tensor)).value();
    if (!is_float(result) || result.narrow_type != kUndefined) continue;
    result = ItemOf(builder()(result.tensor));
    if (first != inputs_.end() && !sets_type && result.tensor->type == DType::kFloat32 &&
        result.narrow_type == kUndefined)
      result.narrow_type = first->narrow_type;
  }
  return results;
}

int64_t Call::version() const {
  const auto found = scope_.opsets.find(node_.domain);
  if (found == scope_.opsets.end()) Unsupported("the model imports no opset of its domain");
  return found->second;
}

Item Call::item(size_t index) {
  asked_inputs_.insert(index);
  return index < inputs_.size() ? inputs_[index] : Item();
}

Expr Call::input(size_t index) {
  const Item own = item(index);
  if (own.sequence != nullptr) Unsupported("it has a sequence where a tensor should be");
  return own ? builder()(own.tensor) : Expr();
}

List<Expr> Call::inputs(size_t first) {
  List<Expr> all;
  for (size_t i = first; i < inputs_.size(); ++i) all.push_back(input(i));
  return all;
}

DType Call::declared_type(size_t index) {
  const int64_t narrow = item(index).narrow_type;
  return narrow != kUndefined ? TypeOf(narrow) : input(index).type();
}

Dims Call::sizes(size_t index, Interval bounds) {
  return has(index) ? known().Read(input(index), bounds) : Dims();
}

List<double> Call::numbers(size_t index) {
  if (!has(index)) return {};
  std::optional<List<double>> all = known().Reals(input(index));
  if (!all) Unsupported(Text("its input number ", index, " must be a constant"));
  return *all;
}

const AttributeProto* Call::find(Name name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  asked_.insert(found->first);
  return found->second;
}

void Call::ignore(std::initializer_list<const char*> names) {
  for (const char* name : names) find(name);
}

int64_t Call::integer(Name name, int64_t fallback) {
  return find(name) != nullptr ? find(name)->integer : fallback;
}

double Call::real(Name name, double fallback) {
  return find(name) != nullptr ? find(name)->real : fallback;
}

Name Call::text(Name name, Name fallback) {
  return find(name) != nullptr ? find(name)->text : fallback;
}

int Call::choice(Name name, std::initializer_list<Name> choices) {
  const Name given = text(name, *choices.begin());
  const auto* found = std::find(choices.begin(), choices.end(), given);
  if (found == choices.end()) Unsupported(Text("its ", name, " '", given, "' is not supported"));
  return static_cast<int>(found - choices.begin());
}

Dims Call::integers(Name name, Dims fallback) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr || attribute->integers.empty()) return fallback;
  return {attribute->integers.begin(), attribute->integers.end()};
}

const GraphProto& Call::graph(Name name) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr || attribute->graph == nullptr) Unsupported(Text("it has no ", name));
  return *attribute->graph;
}

List<int> Call::axes(size_t index, int rank) {
  List<int> all;
  for (const SymInt& axis : sizes("axes", index)) all.push_back(WrapAxis(FixedValue(axis), rank));
  return all;
}

}  // namespace tallow::compiler::onnx
