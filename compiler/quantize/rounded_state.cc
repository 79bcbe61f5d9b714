// Rounding commutes with moving elements. So the history of a streaming convolution, which is moved
// along and then rounded, can as well be rounded when it is stored.
#include <cmath>
#include <cstring>

#include "compiler/quantize/wide.h"

namespace tallow::compiler {
namespace {

bool OnlyMovesInputs(const Node& node) {
  return node.op == &ops::kConcat || node.op == &ops::kCopy || node.op == &ops::kSliceScatter ||
         (node.Has(kMovesElements) && node.Has(kKeepsQuantization));
}

bool AreAlike(const Node& a, const Node& b) {
  return a.op == b.op && a.output()->type == b.output()->type && a.ints == b.ints &&
         a.floats == b.floats;
}

Data Rounded(const State& state, const Node& rounding) {
  const Scale scale = IntegerScale(rounding);
  const ops::Int8Range range = IntegerRange(rounding);
  const size_t width = ElementBytes(rounding.output()->type);
  const size_t count = state.initial.bytes.size() / sizeof(float);
  std::vector<uint8_t> levels(count * width);
  for (size_t i = 0; i < count; ++i) {
    const float x = reinterpret_cast<const float*>(state.initial.bytes.data())[i];
    const double steps = std::nearbyint(x * static_cast<float>(1 / scale.scale)) + scale.zero_point;
    const auto level = static_cast<int32_t>(std::fmax(range.min, std::fmin(steps, range.max)));
    std::memcpy(&levels[i * width], &level, width);
  }
  return DataOf(levels);
}

class StateRounding {
 public:
  StateRounding(Module& module, Method& method, size_t input)
      : module_(module), method_(method), graph_(method.graph), input_(input) {}

  bool Run() {
    const auto& updated = method_.updated_inputs;
    const auto found = std::find(updated.begin(), updated.end(), input_);
    if (found == updated.end() || graph_.inputs[input_]->type != DType::kFloat32) return false;
    update_ = method_.output_names.size() + (found - updated.begin());
    if (!FindRounding()) return false;
    State& state = module_.states[method_.states[input_ - method_.input_ranges.size()]];
    state.initial = Rounded(state, *rounding_);
    state.type = rounding_->output()->type;
    Rewrite();
    return true;
  }

 private:
  bool Carries(const Node& node) const {
    return std::any_of(node.inputs.begin(), node.inputs.end(),
                       [&](const Value* x) { return carriers_.count(x) != 0; });
  }

  bool FindRounding() {
    carriers_ = {graph_.inputs[input_]};
    for (const Node* node : graph_.nodes) {
      if (!Carries(*node)) continue;
      if (OnlyMovesInputs(*node)) {
        carriers_.insert(node->output());
      } else if (RoundsFloats(*node) && (rounding_ == nullptr || AreAlike(*rounding_, *node))) {
        rounding_ = node;
      } else {
        return false;
      }
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      if (i != update_ && carriers_.count(graph_.outputs[i]) != 0) return false;
    }
    return rounding_ != nullptr;
  }

  void Rewrite() {
    Builder b(module_, graph_.nodes);
    const DType type = rounding_->output()->type;
    Value* const old = graph_.inputs[input_];
    Value* const fresh = graph_.inputs[input_] = module_.NewValue(type, old->shape);
    fresh->name = old->name;
    std::unordered_map<const Value*, Value*> rounded = {{old, fresh}};
    std::unordered_map<const Value*, Value*> replaced;
    const auto current = [&](Value* x) { return replaced.count(x) != 0 ? replaced[x] : x; };
    const auto round = [&](Value* x) {
      return rounded.count(x) != 0
                 ? b(rounded[x])
                 : b.Emit(*rounding_->op, {b(x)}, type, x->shape, AttributesOf(*rounding_));
    };
    for (Node* node : std::exchange(graph_.nodes, {})) {
      b.set_debug_handle(node->debug_handle);
      for (Value*& input : node->inputs) input = current(input);
      if (!Carries(*node)) {
        graph_.nodes.push_back(node);
      } else if (RoundsFloats(*node)) {
        replaced[node->output()] = rounded[node->inputs[0]];
      } else {
        std::vector<Expr> inputs;
        for (Value* input : node->inputs) inputs.push_back(round(input));
        rounded[node->output()] =
            b.Emit(*node->op, inputs, type, node->output()->shape, AttributesOf(*node)).value();
      }
    }
    for (Value*& output : graph_.outputs) output = current(output);
    graph_.outputs[update_] = round(graph_.outputs[update_]).value();
  }

  Module& module_;
  Method& method_;
  Graph& graph_;
  const size_t input_;
  size_t update_ = 0;  // the output that has its new contents
  ValueSet carriers_;  // of its elements
  const Node* rounding_ = nullptr;
};

}  // namespace

bool RoundStates(Module& module) {
  std::map<size_t, int> users;
  for (const Method& method : module.methods) {
    for (const size_t state : method.states) ++users[state];
  }
  bool has_any = false;
  for (Method& method : module.methods) {
    for (size_t i = 0; i < method.states.size(); ++i) {
      if (users[method.states[i]] == 1)
        has_any |= StateRounding(module, method, method.input_ranges.size() + i).Run();
    }
  }
  return has_any;
}

}  // namespace tallow::compiler
