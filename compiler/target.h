// What one body of a program is compiled for.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/partition/delegate.h"
#include "compiler/quantize/quantize.h"
#include "runtime/core/cpu_features.h"

namespace tallow::compiler {

struct Target {
  // Whether the two get the same graph, up to the delegates that come after fusion.
  bool SharesGraphWith(const Target& other) const {
    return before_fusion == other.before_fusion && fuses == other.fuses &&
           fuses_int8_residuals == other.fuses_int8_residuals;
  }

  std::string name;
  CpuFeatures cpu_features = 0;  // on which the body is preferred
  // Each delegate gets what those before it leave. These see plain operators.
  std::vector<const Delegate*> before_fusion = {};
  bool fuses = false;  // for Tallow's own kernels
  std::vector<const Delegate*> after_fusion = {};
  // Otherwise, a sum of int8 tensors stays an operator of its own, so that a delegate can take the
  // layer before it.
  bool fuses_int8_residuals = true;
  // The body is kept only if this delegate takes something or, without one, if any does.
  const Delegate* needed = nullptr;
  // Optional: whether the body is wanted, from the graph before it is fused.
  std::function<bool(const Module& module)> suits = nullptr;
  // With any, the body is kept only if some tensor stays in 16 bits.
  HalfProducts half_products = HalfProducts::kNone;
};

}  // namespace tallow::compiler
