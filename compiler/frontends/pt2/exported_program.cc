// From the JSON of PyTorch's serialisation schema, version 8, to plain data.
#include "compiler/frontends/pt2/exported_program.h"

#include <cmath>

#include "compiler/ir/limits.h"
#include "nlohmann/json.hpp"

namespace tallow::compiler {
namespace {

using Json = nlohmann::json;

constexpr int kSchemaVersion = 8;
constexpr int kComplex64 = 10;

Json Parse(const char* begin, const char* end) {
  // The parser needs no stack, but all that walks its result does.
  int64_t depth = 0;
  bool quoted = false;
  for (const char* at = begin; at < end; ++at) {
    if (*at == '"') quoted = !quoted;
    if (quoted && *at == '\\' && at + 1 < end) ++at;
    if (quoted) continue;
    depth += (*at == '[' || *at == '{' ? 1 : 0) - (*at == ']' || *at == '}' ? 1 : 0);
    kJsonDepth.Check(std::max<int64_t>(depth, 0));
  }
  return Json::parse(begin, end);
}

Json Parse(Bytes bytes) {
  const auto* begin = reinterpret_cast<const char*>(bytes.data());
  return Parse(begin, begin + bytes.size());
}

Json Parse(const std::string& text) { return Parse(text.data(), text.data() + text.size()); }

// A union is an object with one key.
std::pair<std::string, const Json&> Member(const Json& json) {
  if (!json.is_object() || json.size() != 1) throw std::runtime_error("a union is malformed");
  return {json.begin().key(), json.begin().value()};
}

double ParseFloat(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

ExportedGraph ParseGraph(const Json& json);
Argument ParseArgument(const Json& json);

Argument ParseArgument(const std::string& tag, const Json& json) {
  static const std::map<std::string, std::string> element_tags = {
      {"as_tensors", "as_tensor"},    {"as_optional_tensors", "as_optional_tensor"},
      {"as_ints", "as_int"},          {"as_floats", "as_float"},
      {"as_bools", "as_bool"},        {"as_strings", "as_string"},
      {"as_sym_ints", "as_sym_int"},  {"as_sym_floats", "as_sym_float"},
      {"as_sym_bools", "as_sym_bool"}};
  if (tag == "as_optional_tensor" || tag == "as_sym_int" || tag == "as_sym_float" ||
      tag == "as_sym_bool") {
    return ParseArgument(json);
  }
  Argument argument;
  if (const auto element = element_tags.find(tag); element != element_tags.end()) {
    argument.kind = Argument::kList;
    for (const Json& item : json) argument.items.push_back(ParseArgument(element->second, item));
  } else if (tag == "as_tensor") {
    argument.kind = Argument::kTensor;
    argument.text = json.at("name");
  } else if (tag == "as_name" || tag == "as_string") {
    argument.kind = tag == "as_name" ? Argument::kSymbolic : Argument::kText;
    argument.text = json;
  } else if (tag == "as_int" || tag == "as_bool") {
    argument.kind = tag == "as_int" ? Argument::kInt : Argument::kBool;
    argument.integer = json.is_boolean() ? json.get<bool>() : json.get<int64_t>();
    argument.real = static_cast<double>(argument.integer);
  } else if (tag == "as_float") {
    argument.kind = Argument::kFloat;
    argument.real = ParseFloat(json);
  } else if (tag == "as_complex") {
    argument.kind = Argument::kComplex;
    argument.real = ParseFloat(json.at("real"));
    argument.imaginary = ParseFloat(json.at("imag"));
  } else if (tag == "as_operator") {
    argument.kind = Argument::kOther;
    argument.text = json;
  } else if (tag == "as_graph") {
    argument.kind = Argument::kGraph;
    argument.graph = std::make_shared<ExportedGraph>(ParseGraph(json.at("graph")));
  } else if (tag != "as_none") {
    argument.kind = Argument::kOther;
    argument.text = tag.substr(std::min<size_t>(tag.size(), 3));
  }
  return argument;
}

Argument ParseArgument(const Json& json) {
  const auto [tag, value] = Member(json);
  return ParseArgument(tag, value);
}

List<Argument> ParseArguments(const Json& json) {
  List<Argument> arguments;
  for (const Json& item : json) arguments.push_back(ParseArgument(item));
  return arguments;
}

Formula ParseFormula(const Json& json) {
  const auto [tag, value] = Member(json);
  if (tag == "as_int") return {value.dump(), value.get<int64_t>()};
  if (tag != "as_expr") return {value.is_string() ? value.get<std::string>() : value.dump(), {}};
  Formula formula = {value.at("expr_str"), {}};
  const Json hint = value.value("hint", Json());
  if (hint.contains("as_int")) formula.hint = hint["as_int"];
  return formula;
}

TensorMeta ParseMeta(const Json& json) {
  constexpr int kStrided = 7;
  TensorMeta meta;
  meta.type_code = json.at("dtype");
  meta.is_dense = json.at("layout") == kStrided;
  meta.device = json.at("device").at("type");
  for (const Json& size : json.at("sizes")) meta.sizes.push_back(ParseFormula(size));
  for (const Json& stride : json.at("strides")) meta.strides.push_back(ParseFormula(stride));
  meta.offset = ParseFormula(json.at("storage_offset"));
  meta.strides.resize(meta.sizes.size(), {"0", 0});
  for (Formula& stride : meta.strides) stride.is_of_layout = true;
  meta.offset.is_of_layout = true;
  return meta;
}

ExportedGraph ParseGraph(const Json& json) {
  ExportedGraph graph;
  graph.inputs = ParseArguments(json.at("inputs"));
  graph.outputs = ParseArguments(json.at("outputs"));
  kExportedNodes.Check(json.at("nodes").size());
  for (const Json& item : json.at("nodes")) {
    ExportedNode& node = graph.nodes.emplace_back();
    if (const Json name = item.value("name", Json()); name.is_string()) node.name = name;
    node.target = item.at("target");
    for (const Json& input : item.at("inputs")) {
      node.inputs.emplace_back(input.at("name"), ParseArgument(input.at("arg")));
    }
    node.outputs = ParseArguments(item.at("outputs"));
    node.stack_trace = item.at("metadata").value("stack_trace", "");
    node.module_stack = item.at("metadata").value("nn_module_stack", "");
  }
  for (const auto& [name, meta] : json.at("tensor_values").items()) {
    graph.tensors[name] = ParseMeta(meta);
  }
  for (const auto& [table, kind] : {std::pair{"sym_int_values", Argument::kInt},
                                    {"sym_float_values", Argument::kFloat},
                                    {"sym_bool_values", Argument::kBool}}) {
    if (!json.contains(table)) continue;
    for (const auto& [name, value] : json[table].items()) {
      (graph.scalars[name] = ParseFormula(value)).kind = kind;
    }
  }
  return graph;
}

Role ParseRole(const Json& json) {
  const auto [tag, spec] = Member(json);
  if (tag == "user_input" || tag == "constant_input" || tag == "user_output") return {};
  if (tag == "user_input_mutation") return {Role::kInputUpdate, spec.at("user_input_name")};
  for (const std::string kind : {"parameter", "buffer", "tensor_constant"}) {
    if (tag == kind || tag == kind + "_mutation") return {Role::kWeight, spec.at(kind + "_name")};
  }
  return {tag == "token" ? Role::kToken : Role::kOther, tag};
}

Json ParseNesting(const Json& module) {
  Json nesting = {{"named_tuples", module.value("treespec_namedtuple_fields", Json::object())}};
  for (const Json& entry : module.at("module_call_graph")) {
    const Json signature = entry.value("signature", Json());
    if (!entry.at("fqn").get<std::string>().empty() || signature.is_null()) continue;
    nesting["input_tree"] = Parse(signature.at("in_spec").get<std::string>()).at(1);
    nesting["output_tree"] = Parse(signature.at("out_spec").get<std::string>()).at(1);
    nesting["argument_names"] = signature.value("forward_arg_names", Json());
  }
  return nesting;
}

Json DescribeLeaves(const std::vector<Leaf>& leaves) {
  Json list = Json::array();
  for (const Leaf& leaf : leaves) {
    const Argument* literal = leaf.literal;
    if (literal == nullptr) {
      list.push_back({{"kind", leaf.kind}, {"index", leaf.index}});
      continue;
    }
    Json value;
    if (literal->kind == Argument::kInt) value = literal->integer;
    if (literal->kind == Argument::kBool) value = literal->integer != 0;
    if (literal->kind == Argument::kText) value = literal->text;
    if (literal->kind == Argument::kFloat) value = literal->real;
    // JSON has no infinity.
    const bool is_special = !std::isfinite(literal->real);
    list.push_back({{"kind", is_special ? "special_float" : "literal"},
                    {"value", is_special ? Json(Text(literal->real)) : value}});
  }
  return list;
}

// The keys of a dict or the fields of a class, if the level has them.
Json KeysOf(const Json& level, const Json& named_tuples) {
  const Json context = level.value("context", Json());
  if (!context.is_string()) return {};
  const auto text = context.get<std::string>();
  if (named_tuples.contains(text)) return named_tuples[text].value("field_names", Json());
  if (text.rfind('[', 0) != 0) return {};
  const Json keys = Parse(text);
  // A dataclass also lists its fields that are None.
  return !keys.empty() && keys[0].is_array() ? keys[0] : keys;
}

void CollectPaths(const Json& level, const Json& named_tuples, const std::string& path,
                  bool has_key, std::vector<std::string>& paths) {
  if (level.at("type").is_null()) return paths.push_back(has_key ? path : "");
  const Json& children = level.at("children_spec");
  const Json keys = KeysOf(level, named_tuples);
  const bool is_keyed = keys.is_array() && keys.size() == children.size();
  for (size_t i = 0; i < children.size(); ++i) {
    std::string step = !is_keyed             ? (children.size() > 1 ? Text(i) : "")
                       : keys[i].is_string() ? keys[i].get<std::string>()
                                             : keys[i].dump();
    std::replace(step.begin(), step.end(), '\0', ' ');
    const std::string own = Text(path, path.empty() || step.empty() ? "" : ".", step);
    kNameText.Check(own.size());
    CollectPaths(children.at(i), named_tuples, own, has_key || is_keyed, paths);
  }
}

}  // namespace

std::vector<std::string> ExportedProgram::OutputPaths() const {
  const Json trees = Parse(nesting);
  std::vector<std::string> paths;
  try {
    if (trees.contains("output_tree"))
      CollectPaths(trees["output_tree"], trees.at("named_tuples"), "", false, paths);
  } catch (const Json::exception&) {
    throw Failure::Usual(Error::kDamagedFile, "the nesting of the program's results is malformed");
  }
  return paths;
}

List<const Argument*> ExportedNode::SpreadInputs(size_t first) const {
  List<const Argument*> arguments;
  for (size_t i = first; i < inputs.size(); ++i) {
    const Argument& argument = inputs[i].second;
    if (argument.kind != Argument::kList) arguments.push_back(&argument);
    for (const Argument& item : argument.items) arguments.push_back(&item);
  }
  return arguments;
}

bool TensorMeta::is_complex() const { return type_code == kComplex64; }

DType TensorMeta::type() const {
  static const std::map<int, DType> types = {
      {1, DType::kUInt8},    {2, DType::kInt8},    {3, DType::kInt16},    {4, DType::kInt32},
      {5, DType::kInt64},    {6, DType::kFloat16}, {7, DType::kFloat32},  {8, DType::kFloat64},
      {10, DType::kFloat64}, {12, DType::kBool},   {13, DType::kBFloat16}};
  if (!is_dense) Unsupported("sparse tensors are not supported");
  const auto found = types.find(type_code);
  if (found == types.end()) {
    Unsupported("complex32, complex128, float8, uint16, uint32 and uint64 are not supported");
  }
  return found->second;
}

std::string ExportedProgram::Signature(const std::vector<Leaf>& inputs,
                                       const std::vector<Leaf>& outputs) const {
  Json signature = Parse(nesting);
  signature["inputs"] = DescribeLeaves(inputs);
  signature["outputs"] = DescribeLeaves(outputs);
  return signature.dump();
}

ExportedProgram ParseProgram(Bytes bytes) {
  const Json json = Parse(bytes);
  if (const int version = json.at("schema_version").at("major"); version != kSchemaVersion) {
    throw Failure(
        Error::kNewerFile, Text("the .pt2 file has schema version ", version),
        Text("this Tallow reads version ", kSchemaVersion, ", which PyTorch 2.9 and later write"),
        "upgrade Tallow, or export with another PyTorch");
  }
  const Json& module = json.at("graph_module");
  ExportedProgram program;
  program.graph = ParseGraph(module.at("graph"));
  for (const Json& spec : module.at("signature").at("input_specs")) {
    program.input_roles.push_back(ParseRole(spec));
  }
  for (const Json& spec : module.at("signature").at("output_specs")) {
    program.output_roles.push_back(ParseRole(spec));
  }
  if (program.input_roles.size() != program.graph.inputs.size() ||
      program.output_roles.size() != program.graph.outputs.size()) {
    throw std::runtime_error("its signature does not fit its graph");
  }
  for (const auto& [key, range] : json.at("range_constraints").items()) {
    const auto bound = [](const Json& value, int64_t none) {
      return value.is_null() ? none : std::clamp(value.get<int64_t>(), -kUnbounded, kUnbounded);
    };
    program.ranges[key] = {bound(range.at("min_val"), -kUnbounded),
                           bound(range.at("max_val"), kUnbounded)};
  }
  program.guards = json.value("guards_code", std::vector<std::string>());
  program.nesting = ParseNesting(module).dump();
  return program;
}

void ParseWeights(Bytes bytes, const std::string& folder, std::map<std::string, Weight>* weights) {
  const Json json = Parse(bytes);
  for (const auto& [name, entry] : json.at("config").items()) {
    Weight& weight = (*weights)[name];
    weight.file = folder + entry.at("path_name").get<std::string>();
    weight.pickled = entry.at("use_pickle");
    if (!weight.pickled) weight.meta = ParseMeta(entry.at("tensor_meta"));
  }
}

}  // namespace tallow::compiler
