#include "compiler/frontends/method_builder.h"

#include "compiler/ir/limits.h"
#include "nlohmann/json.hpp"
#include "runtime/executor/container.h"
#include "runtime/executor/program_file.h"

namespace tallow::compiler {
namespace {

using Json = nlohmann::json;

// Good for the passes' choices, and a multiple of the strides that models have.
int64_t GuessSize(const DeclaredSize& size, size_t axis, size_t rank) {
  const bool is_batch = (axis == 0 && rank > 1) || size.name.find("atch") != std::string::npos;
  const int64_t usual = is_batch ? 1 : rank > 4 ? 32 : 256;
  return std::clamp(size.example > 1 ? size.example : usual, size.bounds.min, size.bounds.max);
}

// docs/file-format.md describes it.
std::string SignatureOf(const std::vector<std::string>& inputs, size_t outputs) {
  const auto tree = [](const Json& type, const Json& context, const Json& children) {
    return Json{{"type", type}, {"context", context}, {"children_spec", children}};
  };
  const Json leaf = tree(nullptr, nullptr, Json::array());
  const auto tuple = [&](size_t count) {
    return tree("builtins.tuple", "null", Json::array_t(count, leaf));
  };
  const auto leaves = [](size_t count) {
    Json list = Json::array();
    for (size_t i = 0; i < count; ++i) list.push_back({{"kind", "tensor"}, {"index", i}});
    return list;
  };
  const Json arguments =
      Json::array({tuple(inputs.size()), tree("builtins.dict", "[]", Json::array())});
  return Json{{"input_tree", tree("builtins.tuple", "null", arguments)},
              {"output_tree", outputs == 1 ? leaf : tuple(outputs)},
              {"argument_names", inputs},
              {"named_tuples", Json::object()},
              {"inputs", leaves(inputs.size())},
              {"outputs", leaves(outputs)}}
      .dump();
}

}  // namespace

std::string NameFrom(std::string_view bytes) {
  const auto is_plain = [](char letter) { return letter > 0 && letter <= '~'; };
  std::string name(bytes);
  if (std::all_of(name.begin(), name.end(), is_plain)) return name;
  std::replace(name.begin(), name.end(), '\0', ' ');
  return Json::parse(Json(name).dump(-1, ' ', false, Json::error_handler_t::replace));
}

bool IsPossibleShape(const Dims& shape, DType type) {
  if (shape.size() > kMaxRank) return false;
  Shape fixed;
  for (const SymInt& size : shape) fixed.Append(size.hint());
  return IsValidShape(fixed, type);
}

Expr ConstantIn(const SourceFile& file, Bytes part, Builder& builder, DType type,
                const Dims& shape) {
  if (!IsPossibleShape(shape, type)) RefuseDamaged(file.path, "a tensor has an impossible shape");
  const size_t bytes = Count(shape).constant() * ElementBytes(type);
  if (part.size() < bytes) RefuseDamaged(file.path, "a tensor has less data than its shape needs");
  const Data data =
      Data::Within(file.contents, file.contents->bytes(), {part.data(), bytes}, ElementBytes(type));
  if (data.bytes.data() != part.data() && !builder.module().MayCompute(bytes))
    RefuseDamaged(file.path, "its tensors hold far more data than the file");
  // Any byte but 0 is true.
  return Cast(builder.Constant(type == DType::kBool ? DType::kUInt8 : type, shape, data), type);
}

Expr ZeroConstant(Builder& builder, DType type, const Dims& shape) {
  const int64_t bytes = FixedValue(Count(shape) * ElementBytes(type));
  if (!IsPossibleShape(shape, type) || !builder.module().MayCompute(bytes))
    Unsupported(Text("a tensor of zeros would take ", bytes, " bytes, far more than the file"));
  uint8_t* contents = nullptr;
  const Data data = Data::Allocate(bytes, &contents);
  std::fill_n(contents, bytes, 0);
  return builder.Constant(type, shape, data);
}

void RefuseDamaged(const std::string& path, const std::string& what) {
  throw Failure(Error::kDamagedFile, Text("'", path, "' is damaged or cut short: ", what),
                "a download or a copy broke off, or the file was changed",
                "download, copy or export the file again");
}

ModelBuilder::ModelBuilder(Module& module, const ImportOptions& options)
    : module(module), options(options), known(module) {
  if (!options.replaceable.empty()) {
    throw Failure(Error::kBadCall, "this model's weights cannot be made replaceable",
                  "only a model from PyTorch keeps the names of its weights",
                  "compile the PyTorch model, or leave out replaceable");
  }
}

void ModelBuilder::Finish(const std::vector<SourceFile>& files) {
  for (const auto& [name, shape] : options.input_shapes) {
    if (shaped_inputs_.count(name) != 0 || (input_names_.empty() && !refusals.empty())) continue;
    throw Failure(Error::kBadCall, Text("there is no input '", name, "' to give a shape to"),
                  "the model's inputs are: " + Join(input_names_), "use one of those names");
  }
  refusals.ThrowAll();
  if (module.states.empty()) return;
  std::string checksums;
  for (const SourceFile& file : files) checksums += Text(Checksum(file.contents->bytes()), " ");
  module.identity = Checksum(BytesOf(checksums.data(), checksums.size())) | 1;
}

MethodBuilder::MethodBuilder(ModelBuilder& model, const std::string& name)
    : model_(model), region_(model.module, model.known) {
  method_.name = NameFrom(name);
}

Expr MethodBuilder::AddInput(const DeclaredInput& input) {
  std::vector<Value*>& inputs = region_.graph().inputs;
  kOperands.Check(inputs.size() + 1);
  std::string name = NameFrom(input.names.at(0));
  kNameText.Check(name.size());
  const auto is_taken = [&](const Value* other) { return other->name == name; };
  if (name.empty()) name = Text("input_", inputs.size());
  while (std::any_of(inputs.begin(), inputs.end(), is_taken)) name += Text("_", inputs.size());
  model_.input_names_.push_back(name);

  std::optional<std::vector<DeclaredSize>> sizes = input.sizes;
  for (const auto& [key, given] : model_.options.input_shapes) {
    if (key != name && std::count(input.names.begin(), input.names.end(), key) == 0) continue;
    model_.shaped_inputs_.insert(key);
    if (!sizes) sizes.emplace(given.size());
    if (sizes->size() != given.size()) {
      throw Failure(Error::kBadCall,
                    Text("the shape for '", name, "' has ", given.size(), " sizes"),
                    Text("that input has ", sizes->size(), " dimensions"),
                    "give a size for each, with ? or None for a free one");
    }
    for (size_t axis = 0; axis < given.size(); ++axis) {
      DeclaredSize& size = (*sizes)[axis];
      if (given[axis] < -1)
        throw Failure::Usual(Error::kBadCall,
                             Text("the shape for '", name, "' has a negative size"));
      size.example = std::max(size.example, size.size);
      size.size = given[axis];
    }
  }
  if (!sizes) {
    throw Failure(Error::kUnsupportedModel, Text("the input '", name, "' has no shape"),
                  "the file does not say how many dimensions it has",
                  Text("give them, as with --input-shape ", name, "=1,3,?,?"));
  }

  Dims shape;
  std::vector<InputRange>& ranges = method_.input_ranges.emplace_back();
  for (const DeclaredSize& size : *sizes) {
    const size_t axis = shape.size();
    const std::string own = Text(name, ".shape[", axis, "]");
    if (size.size >= 0) {
      shape.emplace_back(size.size);
    } else {
      const SymInt symbol =
          SymInt::Of({own, size.bounds, GuessSize(size, axis, sizes->size()), false, true});
      const auto [known, is_new] =
          named_sizes_.emplace(size.name.empty() ? own : size.name, symbol);
      if (is_new) method_.bindings.push_back({symbol, inputs.size(), static_cast<int>(axis)});
      shape.push_back(known->second);
    }
    ranges.push_back({shape.back().bounds()});
  }
  if (!IsPossibleShape(shape, input.type))
    Unsupported(Text("the input '", name, "' has too many dimensions or elements"));
  if (input.scale) method_.input_scales[inputs.size()] = *input.scale;
  inputs.push_back(model_.module.NewValue(input.type, shape));
  inputs.back()->name = name;
  return region_.builder()(inputs.back());
}

void MethodBuilder::AddState(const std::string& name, Expr initial) {
  if (region_.state().count(name) != 0) return;
  const std::optional<Data> contents = model_.known.Folded(initial).value()->constant;
  if (!contents) Unsupported(Text("the first contents of '", name, "' are not constant"));
  State state = {NameFrom(name), *contents, initial.type()};
  for (const SymInt& size : initial.shape()) state.shape.push_back(size.constant());
  std::vector<State>& states = model_.module.states;
  kOperands.Check(states.size());
  auto known = std::find_if(states.begin(), states.end(),
                            [&](const State& other) { return other.name == state.name; });
  if (known == states.end()) known = states.insert(known, state);
  if (known->type != state.type || known->shape != state.shape)
    Unsupported(Text("two methods have a state '", state.name, "', in different shapes"));
  method_.states.push_back(known - states.begin());
  std::vector<Value*>& inputs = region_.graph().inputs;
  state_inputs_[name] = inputs.size();
  inputs.push_back(model_.module.NewValue(initial.type(), initial.shape()));
  inputs.back()->name = state.name;
  region_.state()[name] = region_.builder()(inputs.back());
}

void MethodBuilder::AddRandomCounter() { AddState(kRandomState, region_.builder().Integer(0)); }

void MethodBuilder::AddOutput(std::string name, Expr x, const std::optional<Scale>& scale) {
  std::vector<std::string>& names = method_.output_names;
  kOperands.Check(names.size() + 1);
  kNameText.Check(name.size());
  name = name.empty() ? Text("output_", names.size()) : NameFrom(name);
  while (std::count(names.begin(), names.end(), name) != 0) name += Text("_", names.size());
  if (scale) method_.output_scales[names.size()] = *scale;
  names.push_back(name);
  region_.graph().outputs.push_back(x.value());
}

void MethodBuilder::Tap(const std::string& tensor, const Origin& origin, Expr x) {
  if (!model_.options.taps || x.value()->constant) return;
  taps_.emplace_back(
      Json::array({NameFrom(tensor), origin.module_path, origin.operator_name, origin.source})
          .dump(),
      x);
}

void MethodBuilder::Finish() {
  for (const auto& [name, x] : taps_) AddOutput(name, x);
  Graph& graph = region_.graph();
  std::vector<std::string> names;
  for (size_t i = 0; i < method_.input_ranges.size(); ++i) names.push_back(graph.inputs[i]->name);
  method_.signature = SignatureOf(names, graph.outputs.size());
  for (const auto& [name, input] : state_inputs_) {
    const Expr contents = region_.state().at(name);
    if (contents.value() == graph.inputs[input]) continue;
    graph.outputs.push_back(contents.value());
    method_.updated_inputs.push_back(input);
  }
  method_.graph = graph;
  model_.module.methods.push_back(std::move(method_));
}

}  // namespace tallow::compiler
