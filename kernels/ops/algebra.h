// The attributes of the operators of linear algebra, and of the orthogonal polynomials.
#pragma once

#include "kernels/ops/codec.h"

namespace tallow::ops {

struct TriangleAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(is_upper, has_unit_diagonal);
  }

  bool is_upper = false;
  bool has_unit_diagonal = false;
};

struct ReflectAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(transposed);
  }

  bool transposed = false;
};

// Stored in files.
enum PolynomialKind : uint8_t {
  kChebyshevT,
  kChebyshevU,
  kChebyshevV,
  kChebyshevW,
  kHermiteH,
  kHermiteHe,
  kLaguerre,
  kLegendre,
};

struct PolynomialAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(kind);
  }

  int kind = kChebyshevT;
};

}  // namespace tallow::ops
