// The modes that change only weights: int8-dynamic, int4, fp16 and bf16.
#include <map>
#include <set>

#include "compiler/passes/fused_layer.h"
#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/dynamic_convolution.h"
#include "compiler/quantize/integer_rules.h"
#include "compiler/quantize/quantize.h"
#include "compiler/quantize/rounding.h"
#include "kernels/portable/dynamic_linear.h"
#include "kernels/portable/recurrent.h"
#include "runtime/executor/container.h"

namespace tallow::compiler {
namespace {

// The table as float32, as a linear layer that is tied to it has it.
Value TableOf(const Node& embedding) {
  Value table = *embedding.inputs[0];
  if (!IsHalf(table.type)) return table;
  const Span<const uint16_t> halves = ElementsOf<uint16_t>(table);
  std::vector<float> floats(halves.size());
  Widen({const_cast<uint16_t*>(halves.data()), table.type, {}}, 0,
        static_cast<int64_t>(floats.size()), floats.data());
  table.type = DType::kFloat32;
  table.constant = DataOf(floats);
  return table;
}

using Identity = RoundedWeights::Identity;
Identity IdentityOf(const Value& weight) {
  return {Checksum(BytesOf(ElementsOf<uint8_t>(weight).data(), ElementsOf<uint8_t>(weight).size())),
          weight.Describe()};
}

class IntegerWeights {
 public:
  IntegerWeights(const Module& module, const Quantization& quantization, RoundedWeights& rounded)
      : quantization_(quantization), rounded_(rounded) {
    for (const Method& method : module.methods) {
      ForEachGraph(method.graph, [&](const Graph& graph) {
        for (const Node* node : graph.nodes) {
          if (IsEmbedding(*node)) tables_.insert(IdentityOf(TableOf(*node)));
        }
      });
    }
  }

  // table[ids] -> dequantize(int8 table[ids]) * scales[ids]
  Expr Embedding(Builder& b, const Node& node) {
    if (!IsEmbedding(node) || KeepsPrecision(b.module(), node)) return {};
    const Value table = TableOf(node);
    if (!IsFiniteConstant(table)) return {};
    const ByteWeights& bytes = Bytes(table);
    const auto pick = [&](DType type, const Dims& shape, const Data& data) {
      return Index(b.Constant(type, shape, data), {b(node.inputs[1])}, 0,
                   Decode<ops::IndexAttrs>(node).wraps);
    };
    const Expr rows = Dequantize(pick(DType::kInt8, table.shape, bytes.weights), {1, 0});
    return Cast(rows * pick(DType::kFloat32, {table.shape[0], 1}, DataOf(bytes.scales)),
                node.output()->type);
  }

  Expr Convolution(Builder& b, const Node& node) {
    if (!IsWorthRoundingDynamically(node) || !IsFiniteConstant(*node.inputs[1]) ||
        KeepsPrecision(b.module(), node))
      return {};
    return DynamicConvolution(b, node, Bytes(*node.inputs[1]));
  }

  // It has several results, so it is changed in place.
  void Recurrence(Module& module, Node& node) {
    const Value& weight = *node.inputs[ops::kWeight];
    const Value& bias = *node.inputs[ops::kBias];
    if (!IsFiniteConstant(weight) || !IsFiniteConstant(bias) || KeepsPrecision(module, node))
      return;
    const ByteWeights& bytes = Bytes(weight);
    std::vector<float> numbers(ElementsOf<float>(bias).begin(), ElementsOf<float>(bias).end());
    numbers.insert(numbers.end(), bytes.scales.begin(), bytes.scales.end());
    (node.inputs[ops::kBias] = module.NewValue(DType::kFloat32, {2 * weight.shape[0]}))->constant =
        DataOf(numbers);
    (node.inputs[ops::kWeight] = module.NewValue(DType::kInt8, weight.shape))->constant =
        bytes.weights;
  }

  Expr Linear(Builder& b, const Node& node) {
    const Value& weight = *node.inputs[1];
    if (!IsFiniteConstant(weight) || KeepsPrecision(b.module(), node)) return {};
    // The layer that gives a language model's logits suffers most from 4 bits.
    if (quantization_.precision != Precision::kInt4 || tables_.count(IdentityOf(weight)) != 0) {
      return DynamicLinear(b, node, b(node.inputs[0]), Bytes(weight));
    }
    const NibbleWeights& nibbles =
        rounded_.nibbles.try_emplace(IdentityOf(weight), weight).first->second;
    const SymInt& filters = weight.shape[0];
    return DynamicLinear(
        b, node, b(node.inputs[0]),
        b.Constant(DType::kUInt8, {filters, nibbles.groups * ops::DynamicLinear::kNibbleGroup / 2},
                   nibbles.weights),
        b.Constant(DType::kBFloat16, {filters, nibbles.groups}, nibbles.scales));
  }

 private:
  const ByteWeights& Bytes(const Value& weight) {
    const auto [entry, is_new] = rounded_.bytes.try_emplace(IdentityOf(weight));
    if (is_new) entry->second = ByteWeights::Rounded(weight);
    return entry->second;
  }

  const Quantization& quantization_;
  RoundedWeights& rounded_;
  std::set<Identity> tables_;
};

// How many of the inputs from 1 on are weights that may be halves.
size_t WeightCount(const Node& node) {
  if (node.op == &ops::kConvolutionStack) return ops::CountRecords<ops::StackedLayer<>>(node);
  return node.Has(kTakesHalfWeights) ? 1 : 0;
}

Value* Halved(Module& module, Value* weight, DType type) {
  const std::optional<Data> data =
      IsFiniteConstant(*weight) ? AsHalves(*weight, type) : std::nullopt;
  if (!data) return weight;
  Value* halved = module.NewValue(type, weight->shape);
  halved->constant = data;
  return halved;
}

template <typename Function>
void ForEachKernel(Module& module, const Function& visit) {
  for (Method& method : module.methods) {
    ForEachGraph(method.graph, [&](Graph& graph) {
      for (Node* node : graph.nodes) {
        if (node->op != nullptr) visit(*node);
      }
    });
  }
}

// What a method computes from state.
std::set<const Value*> FindRemembered(const Method& method) {
  const std::vector<Value*>& inputs = method.graph.inputs;
  std::set<const Value*> found(inputs.end() - static_cast<ptrdiff_t>(method.states.size()),
                               inputs.end());
  for (const Node* node : method.graph.nodes) {
    if (std::any_of(node->inputs.begin(), node->inputs.end(),
                    [&](const Value* x) { return found.count(x) != 0; }))
      found.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

// Not where a token's result would depend on how many came with it. So in a model with state, only
// an encoder's: it has no mask, and reads no state.
void LetAttentionRound(Module& module, Precision precision) {
  std::set<const Node*> of_encoders;
  for (const Method& method : module.methods) {
    const std::set<const Value*> remembered = FindRemembered(method);
    for (const Node* node : method.graph.nodes) {
      if (node->inputs.size() == 3 && node->outputs.size() == 1 &&
          remembered.count(node->output()) == 0)
        of_encoders.insert(node);
    }
  }
  ForEachKernel(module, [&](Node& node) {
    if ((node.op != &ops::kAttention && node.op != &ops::kStridedAttention) ||
        KeepsPrecision(module, node))
      return;
    auto attrs = Decode<ops::AttentionAttrs>(node);
    if (HasWrittenState(module) && (attrs.causal || of_encoders.count(&node) == 0)) return;
    attrs.flags |= ops::kMayRound | (precision != Precision::kBFloat16 ? ops::kMayScoreInBytes : 0);
    node.ints = AttributesOf(node, attrs).ints;
  });
}

void HalveWeights(Module& module, DType type) {
  const auto embedding = [&](Builder& b, const Node& node) -> Expr {
    if (!IsEmbedding(node) || KeepsPrecision(module, node)) return {};
    Value* table = Halved(module, node.inputs[0], type);
    if (table == node.inputs[0]) return {};
    return Cast(Index(b(table), {b(node.inputs[1])}, 0, Decode<ops::IndexAttrs>(node).wraps),
                DType::kFloat32);
  };
  ForEachKernel(module, [&](Node& node) {
    for (size_t i = KeepsPrecision(module, node) ? 0 : WeightCount(node); i > 0; --i)
      node.inputs[i] = Halved(module, node.inputs[i], type);
  });
  RunRules(module, "halves", {{{"halve_embedding", &ops::kIndex, embedding}}});
}

// Those that came quantized in this way.
void KeepDynamicConvolutions(Module& module) {
  if (!RoundsAnyInput(module)) return;
  const auto convolution = [&](Builder& b, const Node& node) {
    if (!module.origins[node.debug_handle].rounds_input || !IsWorthRoundingDynamically(node) ||
        !IsFiniteConstant(*node.inputs[1]))
      return Expr();
    const std::optional<ByteWeights> weights = ByteWeights::Recovered(*node.inputs[1]);
    return weights ? DynamicConvolution(b, node, *weights) : Expr();
  };
  RunRules(module, "dynamic convolutions",
           {{{"keep_dynamic", &ops::kConvolution, convolution},
             {"keep_dynamic", &ops::kFusedConvolution, convolution}}});
}

}  // namespace

bool RoundsAnyInput(const Module& module) {
  return std::any_of(module.origins.begin(), module.origins.end(),
                     [](const Origin& origin) { return origin.rounds_input; });
}

void QuantizeWeights(Module& module, const Quantization& quantization, RoundedWeights& rounded) {
  KeepDynamicConvolutions(module);
  if (quantization.precision == Precision::kFull) return;
  if (quantization.precision == Precision::kFloat16) return HalveWeights(module, DType::kFloat16);
  if (quantization.precision != Precision::kInt4) LetAttentionRound(module, quantization.precision);
  if (quantization.precision == Precision::kBFloat16) return HalveWeights(module, DType::kBFloat16);
  IntegerWeights weights(module, quantization, rounded);
  const auto linear = [&](Builder& b, const Node& node) { return weights.Linear(b, node); };
  Rules rules = {{"quantize_embedding", &ops::kIndex,
                  [&](Builder& b, const Node& node) { return weights.Embedding(b, node); }}};
  if (quantization.precision != Precision::kInt8) {
    rules.insert(rules.end(), {{"quantize_linear", &ops::kLinear, linear},
                               {"quantize_linear", &ops::kFusedLinear, linear}});
  }
  if (quantization.precision == Precision::kInt8Dynamic) {
    const auto convolution = [&](Builder& b, const Node& node) {
      return weights.Convolution(b, node);
    };
    rules.insert(rules.end(), {{"quantize_convolution", &ops::kConvolution, convolution},
                               {"quantize_convolution", &ops::kFusedConvolution, convolution}});
  }
  ForEachKernel(module, [&](Node& node) {
    if (IsRecurrent(node)) weights.Recurrence(module, node);
  });
  RunRules(module, "integer weights", {rules});
}

}  // namespace tallow::compiler
