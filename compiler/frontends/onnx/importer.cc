#include "compiler/frontends/onnx/importer.h"

#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/limits.h"

namespace tallow::compiler::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;

std::string OperatorName(const NodeProto& node) {
  return NameFrom(Text(node.domain, node.domain.empty() ? "" : ".", node.op_type));
}

// A node with no name goes by that of its result.
Origin OriginOf(const NodeProto& node, const std::string& path) {
  const Name own = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  kNameText.Check(path.size() + own.size());
  return {OperatorName(node), path + NameFrom(own), ""};
}

// Some exporters give unrelated sizes one such name.
bool IsPlaceholder(Name name) {
  return name == "None" || name == "none" || name == "null" || name == "unk" || name == "dynamic" ||
         std::none_of(name.begin(), name.end(),
                      [](unsigned char c) { return std::isalpha(c) != 0; });
}

std::vector<DeclaredSize> SizesOf(const std::vector<ValueInfoProto::Dimension>& shape, Name input) {
  std::vector<DeclaredSize> sizes;
  for (const auto& [size, name] : shape) {
    DeclaredSize& declared = sizes.emplace_back();
    declared.size = std::max<int64_t>(size, -1);
    if (!IsPlaceholder(name)) declared.name = name;
    // A cache starts out empty.
    const std::string both = Text(input, " ", name);
    const bool is_cache = both.find("past") != Name::npos || both.find("cache") != Name::npos;
    if (is_cache && sizes.size() > 1) declared.bounds.min = 0;
  }
  return sizes;
}

Expr AsInTheFile(const Item& item, Builder& builder) {
  const Expr x = builder(item.tensor);
  return item.narrow_type != kUndefined ? Cast(x, TypeOf(item.narrow_type)) : x;
}

}  // namespace

Item::Item(Sequence items) : sequence(std::make_shared<Sequence>(std::move(items))) {}

Item ItemOf(Expr x) {
  if (!IsHalf(x.type())) return x;
  Item item = Cast(x, DType::kFloat32);
  item.narrow_type = x.type() == DType::kFloat16 ? kFloat16 : kBFloat16;
  return item;
}

const Item* Scope::Find(Name name) const {
  const auto found = items.find(name);
  if (found != items.end()) return &found->second;
  return outer != nullptr ? outer->Find(name) : nullptr;
}

Importer::Importer(const SourceFile& file, ModelBuilder& model)
    : file_(file),
      model_(model),
      proto_(ParseModel(file.contents->bytes(), file.path)),
      method_(model, file.method.empty() ? "forward" : file.method),
      tensors_(file, model.module) {
  model.module.CountWeight(file.contents->bytes().size());
  for (const FunctionProto& function : proto_.functions)
    functions_[{function.domain, function.name, function.overload}] = &function;
}

Item Importer::Constant(const TensorProto& tensor, Builder& builder) {
  Item item = ItemOf(tensors_.Read(tensor, builder));
  if (tensor.type == kUInt4 || tensor.type == kInt4 || tensor.type == kUInt16)
    item.narrow_type = tensor.type;
  return item;
}

const FunctionProto* Importer::FunctionOf(const NodeProto& node) const {
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found != functions_.end() ? found->second : nullptr;
}

// Finds the unknown operators first, as nothing is known of the results of one.
void Importer::Survey(const GraphProto& graph, uint64_t depth) {
  kGraphDepth.Check(depth);
  for (const NodeProto& node : graph.nodes) {
    if (const FunctionProto* function = FunctionOf(node)) {
      if (surveyed_.insert(function).second) Survey(function->body, depth + 1);
    } else if (FindLowering(OperatorName(node)) == nullptr) {
      model_.refusals.Add({"", OriginOf(node, ""), ""}, UnknownOperator());
    } else {
      draws_ |= DrawsRandomNumbers(node.op_type);
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph != nullptr) Survey(*attribute.graph, depth + 1);
    }
  }
}

Item Importer::Lookup(const Scope& scope, Name name) const {
  if (name.empty()) return {};
  if (const Item* item = scope.Find(name)) return *item;
  if (!model_.refusals.empty()) throw AfterRefusal();
  RefuseDamaged(file_.path, Text("nothing before this node gives '", name, "'"));
}

List<Item> Importer::CallFunction(const FunctionProto& function, const NodeProto& node,
                                  Scope& scope, const List<Item>& inputs, Attributes attributes) {
  for (const AttributeProto& fallback : function.defaults)
    attributes.emplace(fallback.name, &fallback);
  Opsets opsets = function.opsets;
  opsets.insert(scope.opsets.begin(), scope.opsets.end());
  Scope inner = {scope.region, opsets,
                 attributes,   OriginOf(node, scope.path).module_path + "/",
                 nullptr,      scope.depth + 1};
  List<Item> all = inputs;
  all.resize(function.body.inputs.size());
  return Run(function.body, inner, all);
}

void Importer::ImportNode(const NodeProto& node, Scope& scope) {
  const FunctionProto* function = FunctionOf(node);
  const Lower* lower = FindLowering(OperatorName(node));
  if (function == nullptr && lower == nullptr) throw AfterRefusal();
  scope.region.AtNode(OriginOf(node, scope.path), [&] {
    List<Item> inputs;
    for (const Name name : node.inputs) inputs.push_back(Lookup(scope, name));
    Attributes attributes;
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        attributes[attribute.name] = &attribute;
      } else if (scope.arguments.count(attribute.reference) != 0) {
        attributes[attribute.name] = scope.arguments.at(attribute.reference);
      }
    }
    const List<Item> results = function != nullptr
                                   ? CallFunction(*function, node, scope, inputs, attributes)
                                   : Call(node, inputs, attributes, scope, *this).LowerWith(*lower);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) Unsupported(Text("its result number ", i, " is not supported"));
      scope.items[node.outputs[i]] = results[i];
    }
  });
}

List<Item> Importer::Run(const GraphProto& graph, Scope& scope, const List<Item>& inputs) {
  kGraphDepth.Check(scope.depth);
  for (const TensorProto& tensor : graph.initializers) {
    kRecords.Check(++subgraph_records_);
    scope.items[tensor.name] = Constant(tensor, scope.region.builder());
  }
  if (inputs.size() > graph.inputs.size()) Unsupported("its body has too few inputs");
  for (size_t i = 0; i < inputs.size(); ++i) scope.items[graph.inputs[i].name] = inputs[i];
  for (const NodeProto& node : graph.nodes) ImportNode(node, scope);
  List<Item> outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(Lookup(scope, output.name));
  return outputs;
}

void Importer::ImportInputs(Scope& scope) {
  Builder& builder = scope.region.builder();
  const auto attempt = [&](const char* kind, Name name, const std::function<Item()>& make) {
    model_.refusals.Attempt(
        [&] { Blame({"", {kind, NameFrom(name), ""}, ""}, [&] { scope.items[name] = make(); }); });
  };
  std::set<Name> weights;
  for (const TensorProto& tensor : proto_.graph->initializers) {
    weights.insert(tensor.name);
    attempt("a weight", tensor.name, [&] { return Constant(tensor, builder); });
  }
  // Older files list their weights among the inputs.
  for (const ValueInfoProto& input : proto_.graph->inputs) {
    if (weights.count(input.name) != 0) continue;
    attempt("an input", input.name, [&] {
      if (!input.is_tensor) Unsupported("it is a sequence, a map or an optional, and not a tensor");
      DeclaredInput declared = {{std::string(input.name)}, TypeOf(input.type), {}};
      if (input.shape) declared.sizes = SizesOf(*input.shape, input.name);
      return ItemOf(method_.AddInput(declared));
    });
  }
}

void Importer::Run() {
  const auto own = proto_.opsets.find("");
  if (own != proto_.opsets.end() && own->second > kNewestOpset) {
    throw Failure(Error::kNewerFile, Text("'", file_.path, "' has ONNX's opset ", own->second),
                  Text("this Tallow knows the operators up to opset ", kNewestOpset),
                  "upgrade Tallow, or export with an older opset");
  }
  const GraphProto& graph = *proto_.graph;
  if (graph.outputs.empty()) RefuseDamaged(file_.path, "its graph has no output");
  for (const auto& [key, value] : proto_.metadata)
    model_.module.metadata.emplace(NameFrom(key), NameFrom(value));
  Survey(graph, 0);
  const Attributes none;
  Scope scope = {method_.region(), proto_.opsets, none, ""};
  Builder& builder = scope.region.builder();
  ImportInputs(scope);
  if (draws_) method_.AddRandomCounter();
  for (const NodeProto& node : graph.nodes) {
    if (!model_.refusals.Attempt([&] { ImportNode(node, scope); }) || !model_.options.taps)
      continue;
    for (const Name name : node.outputs) {
      const Item* item = scope.Find(name);
      if (item != nullptr && item->tensor != nullptr)
        method_.Tap(std::string(name), OriginOf(node, ""), builder(item->tensor));
    }
  }
  builder.set_debug_handle(0);
  for (const ValueInfoProto& output : graph.outputs) {
    model_.refusals.Attempt([&] {
      Blame({"", {"an output", NameFrom(output.name), ""}, ""}, [&] {
        const Item item = Lookup(scope, output.name);
        if (item.tensor == nullptr)
          Unsupported("it is a sequence or an optional, and not a tensor");
        method_.AddOutput(std::string(output.name),
                          output.type != kUndefined
                              ? Cast(builder(item.tensor), TypeOf(output.type))
                              : AsInTheFile(item, builder));
      });
    });
  }
  if (model_.refusals.empty()) method_.Finish();
}

}  // namespace tallow::compiler::onnx
