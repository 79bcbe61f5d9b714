// The float32 SIMD kernels for matrix products, recurrent layers and attention.
#include <array>
#include <cfloat>

#include "kernels/ops/attention.h"
#include "kernels/portable/attention.h"
#include "test/kernels/simd_harness.h"

namespace tallow::test {
namespace {

TEST_F(Simd, Linear) {
  for (int trial = 0; trial < 150; ++trial) {
    has_nan = trial % 5 == 0;
    const int rows = PickFrom({1, 1, 2, Pick(3, 14), Pick(15, 130)});
    const int depth = trial % 25 == 1 ? 2100 : Pick(1, 70);
    const int columns = rows == 1 ? Pick(1, 600) : PickFrom({Pick(1, 150), 64 * Pick(1, 2)});
    const Expr x = Random({rows, depth});
    const Expr weight = AnyWeight({columns, depth});
    Compare(simd::kLinear, trial % 2 == 0
                               ? Linear(x, weight)
                               : Fused(ops::kFusedLinear, x, weight, {rows, columns}, {}));
  }
}

TEST_F(Simd, Matmul) {
  for (int trial = 0; trial < 60; ++trial) {
    const int depth = Pick(1, 40);
    const int columns = Pick(1, 80);
    const bool transposed = trial % 2 == 0;
    const Expr a = Random({PickFrom({1, 2}), PickFrom({1, 7}), Pick(2, 40), depth}, 0, 0.2F);
    const Expr b = Random({PickFrom({1, 2}), PickFrom({1, 7}), transposed ? columns : depth,
                           transposed ? depth : columns});
    Compare(simd::kMatmul, Matmul(a, b, transposed));
  }
}

TEST_F(Simd, VectorProducts) {
  for (int trial = 0; trial < 60; ++trial) {
    has_nan = trial % 7 == 0;
    const int depth = trial < 6 ? 2500 : Pick(8, 70);
    const int length = Pick(1, trial % 5 == 0 ? 1200 : 80);
    const int columns = trial % 3 == 0 ? 1 : length;
    const bool transposed = trial % 2 == 0;
    const Expr a = Random({PickFrom({1, 3}), trial % 3 == 0 ? length : 1, depth}, 0,
                          1 / std::sqrt(static_cast<float>(depth)));
    const Expr b =
        Random({PickFrom({1, 3}), transposed ? columns : depth, transposed ? depth : columns});
    Compare(simd::kVectorProduct, Matmul(a, b, transposed));
  }
}

TEST_F(Simd, Recurrent) {
  for (int trial = 0; trial < 30; ++trial) {
    const bool is_lstm = trial % 3 != 0;
    const int cells = trial < 3 ? 200 : Pick(1, 40);
    const int width = trial % 3 == 2 ? Pick(1, 20) : cells;
    const int gates = cells * (is_lstm ? 4 : 3);
    const int steps = Pick(1, 5);
    const int batch = PickFrom({1, 1, 2, 7});
    std::vector<Expr> inputs = {Random({steps, batch, gates}), AnyWeight({gates, width}),
                                Random({gates}), Random({batch, width})};
    if (trial % 4 == 1) {
      inputs[1] = AnyOf(DType::kInt8, {gates, width});
      inputs[2] = Random({2 * gates}, 0, 0.003F);
    }
    std::vector<compiler::TensorType> results = {{kFloat, {steps, batch, width}},
                                                 {kFloat, {batch, width}}};
    if (is_lstm) inputs.push_back(Random({batch, cells}));
    if (is_lstm) results.push_back({kFloat, {batch, cells}});
    if (trial % 3 == 2) inputs.push_back(Weight({width, cells}));
    Compare(simd::kRecurrent,
            builder.EmitAll(is_lstm ? ops::kLstm : ops::kGru, inputs, results, {{trial % 2}})[0]);
  }
}

TEST_F(Simd, Attention) {
  for (int trial = 0; trial < 200; ++trial) {
    const bool is_long = trial % 20 < 3;
    const int queries = trial == 1 ? 800 : is_long ? PickFrom({1, 300}) : Pick(1, 30);
    const int keys = is_long ? Pick(257, 600) : Pick(1, 70);
    const int width = Pick(1, is_long ? 8 : 40);
    const int value_width = Pick(1, is_long ? 20 : 70);
    const int layout = Pick(0, 31);
    const int batch = is_long ? 1 : 2;
    const auto shape = [&](int operand, int heads, int rows, int columns) {
      return (layout >> operand & 1) != 0 ? Dims{batch, rows, heads, columns}
                                          : Dims{batch, heads, rows, columns};
    };
    Expr mask;
    if (trial % 3 != 0) mask = Random({batch, 1, trial % 2 == 0 ? queries : 1, keys});
    if (trial % 3 == 1)
      mask = Folded(mask > (trial % 4 == 0 ? 2.5 : 0.0));  // some rows hide all keys
    if (trial % 6 == 2)
      mask =
          Folded(Where(Folded(mask > 1), mask, Like(mask, trial % 4 == 0 ? -HUGE_VAL : -FLT_MAX)));
    if (trial % 6 == 0 || trial == 1)  // the last key of each query, or none
      mask = Folded(Cast(Random({queries}, static_cast<float>(keys) / 2, static_cast<float>(keys)),
                         DType::kInt64));
    const std::vector<Expr> inputs = {Random(shape(0, 4, queries, width)),
                                      Random(shape(1, 2, keys, width)),
                                      Random(shape(2, 2, keys, value_width)), mask};
    Compare(simd::kAttention, Emit(ops::kAttention, inputs, shape(3, 4, queries, value_width),
                                   {{Pick(0, 1), layout}}));
  }
}

TEST_F(Simd, AttentionThatMayRound) {
  for (int trial = 0; trial < 40; ++trial) {
    const int queries = Pick(16, 70);
    const int keys = trial % 5 == 0 ? Pick(257, 600) : Pick(1, 70);
    const int width = Pick(1, 70);
    const int value_width = Pick(1, 70);
    // With operands that are bfloat16 already, only the weights are rounded. Values of one sign
    // then lose at most that share.
    const auto rounded = [&](int rows, int columns, float offset) {
      return Folded(
          Cast(Folded(Cast(Random({1, 2, rows, columns}, offset), DType::kBFloat16)), kFloat));
    };
    const Expr mask = trial % 3 == 0 ? Random({1, 1, queries, keys}) : Expr();
    Compare(simd::kAttention,
            Emit(ops::kAttention,
                 {rounded(queries, width, 0), rounded(keys, width, 0),
                  rounded(keys, value_width, 6), mask},
                 {1, 2, queries, value_width}, {{Pick(0, 1), ops::kMayRound}}),
            0x1p-8F);
  }
}

TEST_F(Simd, AttentionThatMayScoreInBytes) {
  for (int trial = 0; trial < 30; ++trial) {
    const int queries = Pick(48, 70);
    const int keys = trial % 5 == 0 ? Pick(257, 600) : Pick(1, 70);
    const int width = Pick(32, 80);
    // Rows of whole levels lose nothing, each at a scale of its own.
    const auto levels = [&](int rows) {
      Values values(size_t{2} * rows * width);
      for (auto row = values.begin(); row != values.end(); row += width) {
        const float scale = std::ldexp(1.0F, Pick(-9, -6));
        std::generate_n(row, width, [&] { return static_cast<float>(Pick(-127, 127)) * scale; });
        row[Pick(0, width - 1)] = 127 * scale;
      }
      return Constant({1, 2, rows, width}, values);
    };
    const auto attend = [&](const Expr& query, const Expr& key) {
      return Emit(ops::kAttention, {query, key, Random({1, 2, keys, 9})}, {1, 2, queries, 9},
                  {{Pick(0, 1), ops::kMayScoreInBytes}});
    };
    Compare(simd::kAttention, attend(levels(queries), levels(keys)), 1e-5F, 1, simd::HasDotProduct);
    // Keys with a large common part would lose all that tells them apart, so they stay float32.
    has_nan = trial % 2 == 0;
    Compare(simd::kAttention,
            attend(Random({1, 2, queries, width}), Random({1, 2, keys, width}, 100)), 1e-3F);
    has_nan = false;
  }
}

TEST_F(Simd, CachedAttention) {
  for (int trial = 0; trial < 72; ++trial) {
    const DType type = std::array{kFloat, DType::kFloat16, DType::kInt8}[trial % 3];
    const bool decodes = trial % 4 != 0;
    const int queries = decodes ? Pick(1, 2) : Pick(1, 30);
    const int keys = trial % 5 == 0 ? Pick(513, 1100) : Pick(1, 70);
    const int shared = Pick(1, 2);
    const int heads = shared * Pick(1, keys > 70 ? 2 : 7);
    const auto any_width = [&] { return decodes ? 16 * Pick(1, 5) : Pick(1, 70); };
    const int width = any_width();
    const int value_width = any_width();
    const auto cache = [&](int columns) {
      const Expr rows = Random({1, keys, shared, columns}, 0, type == DType::kInt8 ? 20 : 1);
      return type == kFloat ? rows : Folded(Cast(rows, type));
    };
    const Expr none = Constant({1, 0, 0, 0}, {});
    const auto scales = [&](int columns) {
      return type == DType::kInt8 ? Random({1, keys, shared, (columns + 31) / 32}, 0.05F, 0.01F)
                                  : none;
    };
    // Some queries see no key, and some ask for more than there are.
    const auto count = static_cast<float>(keys);
    const Expr last = Folded(Cast(Random({queries}, count * 0.7F, count / 2), DType::kInt64));
    const Expr bias = Pick(0, 2) == 0 ? Random({1, PickFrom({1, heads}), queries, keys}) : none;
    const ops::CachedAttentionAttrs attrs = {PickFrom({0, 0, 1, 33}), false, 1 / std::sqrt(width),
                                             Pick(0, 2) == 0 ? 2.0 : 0.0};
    Compare(decodes ? simd::kDecodeAttention : simd::kAttention,
            builder.Emit(ops::kCachedAttention,
                         {Random({1, queries, heads, width}), cache(width), cache(value_width),
                          last, bias, scales(width), scales(value_width)},
                         kFloat, {1, queries, heads, value_width}, attrs));
  }
}

TEST_F(Simd, AttentionOnViews) {
  const Expr all = Random({2, 9, 3, 4, 5});  // batch, rows, operand, heads, width
  Dims ints = {0, 0};
  for (int operand = 0; operand < 3; ++operand)
    ints.insert(ints.end(), {operand * 20, 2, 4, 9, 5, 540, 5, 60});
  Compare(simd::kAttention, Emit(ops::kStridedAttention, {all, all, all}, {2, 4, 9, 5}, {ints}));
}

}  // namespace
}  // namespace tallow::test
