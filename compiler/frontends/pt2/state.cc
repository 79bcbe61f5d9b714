#include "compiler/frontends/pt2/state.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/frontends/pt2/node_importer.h"
#include "compiler/ir/dim_order.h"
#include "runtime/executor/container.h"
#include "runtime/executor/size_arithmetic.h"
#include "runtime/platform/glob.h"

namespace tallow::compiler {
namespace {

bool Matches(const std::string& pattern, const LiftedWeight& weight) {
  return weight.weight != nullptr &&
         std::any_of(weight.names.begin(), weight.names.end(), [&](const std::string& name) {
           // A module's name stands for its weights.
           return name == pattern || MatchesGlob(pattern, name) ||
                  MatchesGlob(pattern + ".*", name);
         });
}

[[noreturn]] void RefusePattern(const std::string& pattern,
                                const std::vector<MethodWeights>& methods) {
  std::vector<std::string> names;
  for (const LiftedWeight& weight : methods[0].weights) {
    if (names.size() < 8) names.push_back(weight.names[0]);
  }
  throw Failure(Error::kBadCall, Text("no weight has a name like '", pattern, "' in replaceable"),
                Text("the model's weights begin with: ", Join(names)),
                "name them as in state_dict(), where * matches anything");
}

class StateTable {
 public:
  explicit StateTable(Module& module) : states_(module.states) {}

  std::optional<size_t> Find(const LiftedWeight& weight) const {
    for (const std::string& key : KeysOf(weight)) {
      if (const auto found = indices_.find(key); found != indices_.end()) return found->second;
    }
    return std::nullopt;
  }

  void Add(const LiftedWeight& weight, bool is_replaceable) {
    if (Find(weight)) return;
    Value& value = *weight.ref->storage().initial;
    UseDefaultDimOrder(value);
    for (const std::string& key : KeysOf(weight)) indices_.emplace(key, states_.size());
    states_.push_back({weight.names[0], value.constant.value_or(Data())});
    State& state = states_.back();
    std::tie(state.type, state.shape) = TypeOf(weight);
    state.is_replaceable = is_replaceable;
  }

  void Join(const LiftedWeight& weight, size_t index) {
    State& state = states_[index];
    Value& value = *weight.ref->storage().initial;
    if (TypeOf(weight) != std::pair(state.type, state.shape)) {
      throw Failure(Error::kUnsupportedModel,
                    Text("the buffer '", state.name, "' is both ", TypeName(state.type), " [",
                         compiler::Join(state.shape), "] and ", value.Describe()),
                    "methods share the buffers that have one name",
                    "make them alike, or rename one");
    }
    UseDefaultDimOrder(value);
    const Bytes first = state.initial.bytes;
    const Bytes own = value.constant.value_or(Data()).bytes;
    if (!std::equal(first.begin(), first.end(), own.begin(), own.end())) {
      throw Failure(Error::kUnsupportedModel,
                    Text("two methods have a buffer '", state.name, "' with different contents"),
                    "methods share the buffers that have one name, and one method writes to it",
                    "rename one if they are unrelated, or export all methods from the same state");
    }
    for (const std::string& name : weight.names) {
      if (name != state.name &&
          std::count(state.other_names.begin(), state.other_names.end(), name) == 0)
        state.other_names.push_back(name);
    }
  }

 private:
  static std::vector<std::string> KeysOf(const LiftedWeight& weight) {
    std::vector<std::string> keys = weight.names;
    if (!weight.identity.empty()) keys.push_back(weight.identity);
    return keys;
  }

  // As the caller sees it.
  static std::pair<DType, std::vector<int64_t>> TypeOf(const LiftedWeight& weight) {
    const Value& value = *weight.ref->storage().initial;
    std::vector<int64_t> shape;
    for (const SymInt& size : value.shape) shape.push_back(FixedValue(size));
    if (!weight.ref->meta().is_complex() || shape.size() == kMaxRank) return {value.type, shape};
    shape.push_back(2);
    return {DType::kFloat32, shape};
  }

  std::vector<State>& states_;
  std::map<std::string, size_t> indices_;
};

// Leaves out what depends on the sizes that the model was exported for.
void DescribeGraph(const ExportedGraph& graph, std::string& text) {
  for (const ExportedNode& node : graph.nodes) {
    const std::string name = node.target.substr(0, node.target.rfind('.'));
    if (!StartsWithAny(name, {"torch.ops."}) || name.find("sym_") != std::string::npos ||
        name.find("_assert") != std::string::npos || name.find("slice") != std::string::npos)
      continue;
    text += name.substr(name.rfind('.'));
    for (const auto& [key, argument] : node.inputs) {
      if (argument.graph != nullptr) DescribeGraph(*argument.graph, text);
      if (key == "other" && argument.kind != Argument::kSymbolic)
        text += Text(" ", BitsOf(argument.real));
    }
  }
}

}  // namespace

void ShareState(const std::vector<MethodWeights>& methods,
                const std::vector<std::string>& replaceable, Module& module) {
  StateTable table(module);
  for (const MethodWeights& method : methods) {
    for (const LiftedWeight& weight : method.weights) {
      if (weight.ref->storage().was_written()) table.Add(weight, false);
    }
  }
  std::set<std::string> unmatched(replaceable.begin(), replaceable.end());
  for (const MethodWeights& method : methods) {
    for (const LiftedWeight& weight : method.weights) {
      for (const std::string& pattern : replaceable) {
        if (!Matches(pattern, weight)) continue;
        unmatched.erase(pattern);
        table.Add(weight, true);
      }
    }
  }
  if (!unmatched.empty()) RefusePattern(*unmatched.begin(), methods);
  for (const MethodWeights& method : methods) {
    for (const LiftedWeight& weight : method.weights) {
      const std::optional<size_t> state = table.Find(weight);
      if (!state) continue;
      table.Join(weight, *state);
      method.make_state(weight, *state);
    }
  }
}

uint64_t IdentityOf(const std::vector<ExportedProgram>& programs,
                    const std::vector<MethodWeights>& methods, const Module& module) {
  std::string text;
  for (const State& state : module.states)
    text += Text(state.name, " ", TypeName(state.type), " ", Join(state.shape), ";");
  for (const ExportedProgram& program : programs) DescribeGraph(program.graph, text);
  for (const MethodWeights& method : methods) {
    for (const LiftedWeight& weight : method.weights) {
      const std::optional<Data>& data = weight.ref->storage().initial->constant;
      if (data) text += Text(" ", Checksum(data->bytes));
    }
  }
  return Checksum(BytesOf(text.data(), text.size())) | 1;
}

}  // namespace tallow::compiler
