// Random numbers, as a hash of a counter that is part of the model's state.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// Each of these moves the counter, an int64 scalar, on.

// The next 64-bit words of the SplitMix64 sequence.
Expr DrawWords(Expr& counter, const Dims& shape);
// In [0, 1), with no more digits than the type holds, so that none rounds up to 1.
Expr DrawUniform(Expr& counter, DType type, const Dims& shape);
// In (0, 1), so that its logarithm is neither 0 nor infinite.
Expr DrawOpen(Expr& counter, DType type, const Dims& shape);
Expr DrawNormal(Expr& counter, DType type, const Dims& shape);
// With replacement, from each row of float64 weights.
Expr DrawClasses(Expr& counter, Expr weights, const SymInt& samples);

// The first bits of each word, as a number that is not negative.
Expr HighBits(Expr x, int count);

}  // namespace tallow::compiler
