#include "compiler/ir/graph.h"

#include <unordered_set>

#include "compiler/ir/limits.h"

namespace tallow::compiler {

Data Data::Allocate(size_t bytes, uint8_t** contents) {
  *contents = new uint8_t[bytes + kTensorPadding];
  std::fill_n(*contents + bytes, kTensorPadding, 0);
  return {std::shared_ptr<const uint8_t[]>(*contents), {*contents, bytes}};
}

Data Data::Within(std::shared_ptr<const void> owner, Bytes file, Bytes part, size_t width) {
  if (!part.empty() && reinterpret_cast<uintptr_t>(part.data()) % width == 0 &&
      static_cast<size_t>(file.end() - part.end()) >= kTensorPadding)
    return {std::move(owner), part};
  uint8_t* contents = nullptr;
  Data copy = Allocate(part.size(), &contents);
  std::copy(part.begin(), part.end(), contents);
  return copy;
}

std::string Value::Describe() const { return Text(TypeName(type), " [", Join(shape), "]"); }

bool State::StartsAsZeros() const {
  return std::all_of(initial.bytes.begin(), initial.bytes.end(), [](uint8_t b) { return b == 0; });
}

std::string Origin::ModuleName() const {
  if (further_modules.empty()) return module_path;
  std::string shared = module_path.substr(0, module_path.rfind('.') + 1);
  for (const std::string& path : further_modules) {
    while (path.compare(0, shared.size(), shared) != 0) {
      shared.pop_back();
      shared.resize(shared.rfind('.') + 1);
    }
  }
  std::string name = shared + "{" + module_path.substr(shared.size());
  for (const std::string& path : further_modules) name += "," + path.substr(shared.size());
  return name + "}";
}

std::string Origin::Place() const {
  const std::string operation = operator_name + (source.empty() ? "" : " at " + source);
  return module_path.empty() ? operation : Text("'", ModuleName(), "' (", operation, ")");
}

std::unordered_map<const Value*, const Value*> Module::CopyFrom(const Module& other) {
  methods = other.methods;
  states = other.states;
  origins = other.origins;
  custom_operators = other.custom_operators;
  data_symbol_count = other.data_symbol_count;
  allowance_ = other.allowance_;
  std::unordered_map<const Value*, Value*> copies;
  std::unordered_map<const Value*, const Value*> originals;
  const auto copy = [&](std::vector<Value*>& values) {
    for (Value*& value : values) {
      Value*& own = copies[value];
      if (own == nullptr) originals[own = &values_.emplace_back(*value)] = value;
      value = own;
    }
  };
  for (Method& method : methods) {
    ForEachGraph(method.graph, [&](Graph& graph) {
      copy(graph.inputs);
      copy(graph.outputs);
      for (Node*& node : graph.nodes) {
        Node own = *node;
        copy(own.inputs);
        copy(own.outputs);
        node = NewNode(std::move(own));
      }
    });
  }
  return originals;
}

void Module::JoinOrigins(uint32_t first, uint32_t second) {
  Origin& joined = origins[first];
  const std::string& path = origins[second].module_path;
  std::vector<std::string>& further = joined.further_modules;
  if (path.empty() || joined.module_path.empty() || path == joined.module_path ||
      std::count(further.begin(), further.end(), path) != 0)
    return;
  further.push_back(path);
}

Value* Module::NewValue(DType type, Dims shape) {
  if (shape.size() > kMaxRank) {
    Unsupported(Text("a tensor has ", shape.size(), " dimensions, and the limit is ", kMaxRank));
  }
  Value& value = values_.emplace_back();
  value.type = type;
  value.shape = std::move(shape);
  return &value;
}

Node* Module::NewNode(Node node) {
  kNodes.Check(nodes_.size() + 1);
  Node& stored = nodes_.emplace_back(std::move(node));
  for (Value* output : stored.outputs) output->producer = &stored;
  return &stored;
}

bool Module::MayCompute(uint64_t bytes) {
  if (bytes > allowance_) return false;
  allowance_ -= bytes;
  return true;
}

void Module::ReleaseUnusedConstants() {
  std::unordered_set<const Value*> used;
  for (Method& method : methods) {
    ForEachGraph(method.graph, [&](const Graph& graph) {
      used.insert(graph.outputs.begin(), graph.outputs.end());
      for (const Node* node : graph.nodes) used.insert(node->inputs.begin(), node->inputs.end());
    });
  }
  for (Value& value : values_) {
    if (value.constant && used.count(&value) == 0) value.constant.reset();
  }
}

bool HasWrittenState(const Module& module) {
  return std::any_of(module.states.begin(), module.states.end(),
                     [](const State& state) { return !state.is_replaceable; });
}

bool EndsStage(const Node& node) {
  const auto has_bind = [](const Graph& block) {
    return std::any_of(block.nodes.begin(), block.nodes.end(),
                       [](const Node* inner) { return EndsStage(*inner); });
  };
  return node.kind == NodeKind::kBind || node.has_stages ||
         std::any_of(node.blocks.begin(), node.blocks.end(), has_bind);
}

std::optional<SymInt> ViewOffset(const Node& node) {
  if (node.op == &ops::kReshape) return SymInt(0);
  if (node.op != &ops::kSlice) return std::nullopt;
  const Value& input = *node.inputs[0];
  const auto [axis, start, step] = Decode<ops::SliceAttrs>(node);
  const SymInt& length = node.output()->shape[axis];
  // A slice that might be out of range stays a kernel, whose shape function says so.
  const bool in_range =
      start.bounds().min >= 0 && (input.shape[axis] - start - length).bounds().min >= 0;
  if (!in_range || Count(input.shape, 0, axis) != 1 || (step != 1 && length != 1)) {
    return std::nullopt;
  }
  return start * Count(input.shape, axis + 1) * ElementBytes(input.type);
}

}  // namespace tallow::compiler
