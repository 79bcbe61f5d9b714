// What ONNX's and Microsoft's attention operators share. Operands are [batch, heads, rows, width].
#pragma once

#include "compiler/ir/known_values.h"

namespace tallow::compiler::onnx {

// From [batch, rows, heads * width], and back.
Expr SplitHeads(Expr x, const SymInt& heads);
Expr MergeHeads(Expr x);

// The tables are [batch or 1, rows, half of the width that turns].
Expr Rotate(Expr x, Expr cosines, Expr sines, bool is_interleaved);

struct AttentionOperands {
  // These broadcast to the scores.
  void Add(Expr term) { bias = bias ? bias + term : term; }
  void Allow(Expr allowed) { keep = keep ? keep & allowed : allowed; }
  // The position of each key less that of each query. The first query's is an int64 that
  // broadcasts.
  Expr Distances(Expr first) const;
  // Hides the keys after each query, of which the first stands at this position.
  void MakeCausal(Expr first, KnownValues& known);

  Expr Attend() const;
  // 0: the scaled products, 1: after the cap, 2: with the masks, 3: after the softmax.
  Expr Scores(int64_t stage) const;

  Expr query;
  Expr key;
  Expr value;
  std::optional<double> scale = {};
  double cap = 0;
  Expr bias = {};
  Expr keep = {};
  bool is_plainly_causal = false;  // from position 0
};

}  // namespace tallow::compiler::onnx
