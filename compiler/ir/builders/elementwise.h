// Builders for the elementwise functions that have no operator of their own.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// x to the power of this number, if there is a quicker way than kPower. Otherwise it is empty.
Expr SimplePower(Expr x, double exponent);
// For any type. A bound that is empty or infinite is none.
Expr ClampTo(Expr x, Expr min, Expr max);
Expr ClampTo(Expr x, double min, double max);
Expr Sign(Expr x);
Expr Prelu(Expr x, Expr slope);
Expr Softplus(Expr x, double beta = 1, double threshold = 20);

}  // namespace tallow::compiler
