// Builders for matrix products of any rank, and for attention.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// As NumPy's matmul: a vector counts as a matrix, and loses that dimension again.
Expr GeneralMatmul(Expr a, Expr b);
Expr Einsum(std::string equation, const List<Expr>& tensors);

// The operands are [..., heads, rows, width], and their leading dimensions broadcast. Several heads
// of queries may share one of keys and values. An optional mask is added or, if bool, selects.
Expr Attention(Expr query, Expr key, Expr value, Expr mask, const ops::AttentionAttrs& attrs);

// From each row of a to each row of b, in the norm of this order. The leading dimensions broadcast.
Expr Distances(Expr a, Expr b, double order);

}  // namespace tallow::compiler
