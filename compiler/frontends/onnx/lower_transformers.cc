// The operators for attention that ONNX Runtime's optimizer and model builder write.
#include "compiler/frontends/onnx/attention.h"
#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

std::optional<double> ScaleOf(Call& call) {
  return call.real("scale") != 0 ? std::optional(call.real("scale")) : std::nullopt;
}

// The mask holds each sequence's length, perhaps followed by its start, or else 1 for each key that
// counts. The others' scores are only lowered.
void AddKeyMask(Call& call, Expr mask, AttentionOperands& operands) {
  const double penalty = call.real("mask_filter_value", -10000);
  if (!mask) return;
  const SymInt batch = operands.query.size(0);
  const Expr keys = call.builder().Iota(operands.key.size(2));
  Expr counts;
  if (mask.rank() == 1) {
    const auto row = [&](int index) {
      return AlongAxis(Cast(Slice(mask, 0, batch * index, batch), keys.type()), 0, 4);
    };
    counts = keys < row(0);
    if (mask.size(0) == batch * 2) {
      counts = counts & (keys >= row(1));
    } else {
      call.builder().Guard(IsEqual(mask.size(0), batch), "the mask has a length for each sequence");
    }
  } else if (mask.rank() <= 3) {
    counts =
        Reshape(mask, {mask.size(0), 1, mask.rank() == 3 ? mask.size(1) : 1, mask.size(-1)}) > 0;
  } else {
    Unsupported("its mask has four dimensions");
  }
  operands.Add(Where(counts, Like(operands.query, 0), Like(operands.query, penalty)));
}

void AddPast(Call& call, Expr keys, Expr values, AttentionOperands& operands) {
  if (call.flag("past_present_share_buffer")) Unsupported("its past and present share a buffer");
  if (keys) operands.key = Concat({keys, operands.key}, 2);
  if (values) operands.value = Concat({values, operands.value}, 2);
  if (call.flag("unidirectional"))
    operands.MakeCausal(call.builder().Integer(keys ? keys.size(2) : 0), call.known());
}

// With one projection to the queries, keys and values.
Results LowerPackedAttention(Call& call) {
  const bool is_quantized = call.name() == "QAttention";
  const Expr x = call.input();
  Expr all;
  if (!is_quantized) {
    all = GeneralMatmul(x, call.input(1));
  } else if (const auto& inputs = call.importer().dynamic_quantization.inputs;
             inputs.count(x.value()) != 0 && inputs.at(x.value()).scale == call.item(3).tensor &&
             inputs.at(x.value()).zero_point == call.item(6).tensor) {
    all = DynamicProduct(call, inputs.at(x.value()).x, call.input(1), call.input(4), call.input(7));
  } else {
    Unsupported("its input does not come from a DynamicQuantizeLinear");
  }
  if (call.has(2)) all = all + call.input(2);
  if (call.flag("do_rotary")) Unsupported("it has rotary embeddings");
  call.ignore({"rotary_embedding_dim"});
  List<Expr> parts = Split(all, 2, call.integers("qkv_hidden_sizes", Dims(3, all.size(2) / 3)));
  for (Expr& part : parts) part = SplitHeads(part, call.integer("num_heads"));
  AttentionOperands operands = {parts[0], parts[1], parts[2], ScaleOf(call)};
  const Expr past = call.input(is_quantized ? 8 : 4);
  AddPast(call, past ? Select(past, 0, 0) : past, past ? Select(past, 0, 1) : past, operands);
  AddKeyMask(call, call.input(is_quantized ? 5 : 3), operands);
  if (!is_quantized && call.has(5)) operands.Add(call.input(5));
  return {MergeHeads(operands.Attend()),
          call.wants(1) ? Stack({operands.key, operands.value}, 0) : Expr()};
}

Results LowerMultiHeadAttention(Call& call) {
  List<Expr> parts;
  SymInt start = 0;
  for (size_t i = 0; i < 3; ++i) {
    Expr x = call.input(i);
    if (x.rank() != 3 && (i == 0 || x.rank() != 4)) Unsupported("its operands are packed together");
    const SymInt width = x.rank() == 3 ? x.size(2) : x.size(1) * x.size(3);
    if (x.rank() == 3 && call.has(3)) x = x + Slice(call.input(3), 0, start, width);
    parts.push_back(x.rank() == 3 ? SplitHeads(x, call.integer("num_heads")) : x);
    start = start + width;
  }
  AttentionOperands operands = {parts[0], parts[1], parts[2], ScaleOf(call)};
  AddPast(call, call.input(6), call.input(7), operands);
  AddKeyMask(call, call.input(4), operands);
  if (call.has(5)) operands.Add(call.input(5));
  return {MergeHeads(operands.Attend()), operands.key, operands.value};
}

Results LowerGroupQueryAttention(Call& call) {
  Builder& builder = call.builder();
  const SymInt heads = call.integer("num_heads");
  const SymInt shared = call.integer("kv_num_heads");
  List<Expr> parts = {call.input(), call.input(1), call.input(2)};
  if (!parts[1]) {
    const SymInt width = parts[0].size(2) / (heads + shared * 2);
    parts = Split(call.input(), 2, {heads * width, shared * width, shared * width});
  }
  for (size_t i = 0; i < 3; ++i) parts[i] = SplitHeads(parts[i], i == 0 ? heads : shared);
  const SymInt rows = parts[0].size(2);
  const SymInt total = call.size(6, {1, kUnbounded});
  const Expr lengths = AlongAxis(call.input(5, DType::kInt64), 0, 2) + 1;
  // A first prompt is padded at its end.
  const Expr first = (lengths - rows) * (1 - IsEqual(total, rows));
  const Expr positions = first + builder.Iota(rows);
  const bool is_interleaved = call.flag("rotary_interleaved");
  const List<Expr> tables = {call.input(7), call.input(8), call.input(9)};
  for (size_t i = 0; i < 2 && call.flag("do_rotary"); ++i) {
    const Expr turns = tables[2] ? tables[2] : positions;
    parts[i] = Rotate(parts[i], Index(tables[0], {turns}, 0), Index(tables[1], {turns}, 0),
                      is_interleaved);
  }
  for (size_t i = 1; i < 3; ++i) {
    const Expr past = call.input(2 + i);
    if (!past) continue;
    const List<Expr> places = {AlongAxis(builder.Iota(past.size(0)), 0, 3),
                               AlongAxis(builder.Iota(shared), 1, 3), Unsqueeze(positions, 1)};
    parts[i] = IndexPut(WithLength(past, 2, Max(total, past.size(2))), places, parts[i], 0);
  }
  AttentionOperands operands = {parts[0], parts[1], parts[2], ScaleOf(call), call.real("softcap")};
  const Expr distances = operands.Distances(AlongAxis(first, 0, 4));
  operands.Allow((distances <= 0) & (builder.Iota(parts[1].size(2)) < AlongAxis(lengths, 0, 4)));
  if (const int64_t window = call.integer("local_window_size", -1); window >= 0)
    operands.Allow(distances > -SymInt(window));
  if (call.has(10)) operands.Add(WithLength(call.input(10), 3, parts[1].size(2)));
  if (call.integer("smooth_softmax") > 0 || call.flag("qk_output"))
    Unsupported("it smooths its softmax, or gives its scores");
  return {MergeHeads(operands.Attend()), parts[1], parts[2]};
}

Results LowerRotaryEmbedding(Call& call) {
  const Expr x = call.input();
  if (call.real("scale", 1) != 1 || call.flag("is_packed_batching"))
    Unsupported("it is scaled or packed");
  const SymInt turning = call.integer("rotary_embedding_dim") != 0
                             ? call.integer("rotary_embedding_dim")
                             : call.input(2).size(1) * 2;
  const SymInt count =
      call.integer("num_heads") != 0 ? call.integer("num_heads") : x.size(2) / turning;
  const Expr heads = x.rank() == 3 ? SplitHeads(x, count) : x;
  Expr positions = call.input(1);
  if (positions.rank() < 2)
    positions = Reshape(positions, {1, 1}) + call.builder().Iota(heads.size(2));
  const auto table = [&](size_t index) {
    return Slice(Index(call.input(index), {positions}, 0), 2, 0, turning / 2);
  };
  const Expr result = Rotate(heads, table(2), table(3), call.flag("interleaved"));
  return x.rank() == 3 ? MergeHeads(result) : result;
}

}  // namespace

Lowerings TransformerLowerings() {
  return {
      {"com.microsoft.Attention com.microsoft.QAttention", LowerPackedAttention},
      {"com.microsoft.MultiHeadAttention", LowerMultiHeadAttention},
      {"com.microsoft.GroupQueryAttention", LowerGroupQueryAttention},
      {"com.microsoft.RotaryEmbedding", LowerRotaryEmbedding},
  };
}

}  // namespace tallow::compiler::onnx
