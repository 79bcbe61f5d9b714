// What can be known of a value before the model runs. Formats that compute their shapes with
// ordinary operators get sizes from this.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/ir/builder.h"

namespace tallow::compiler {

class KnownValues {
 public:
  explicit KnownValues(Module& module) : module_(module) {}

  // As a constant, if it depends only on constants. Otherwise it is given back.
  Expr Folded(Expr x);
  // Its elements, if it depends only on constants.
  std::optional<List<double>> Reals(Expr x);
  // Its elements, if they are few and whole, and depend only on constants and sizes.
  std::optional<Dims> Sizes(Expr x);
  // The same, but what depends on data is read as the model runs, and must lie within the bounds.
  Dims Read(Expr x, Interval bounds = {});

 private:
  // A float that has been computed from sizes.
  struct Ratio {
    SymInt over;
    int64_t under = 1;
  };
  using Ratios = List<Ratio>;

  bool IsFixed(const Value* value, int depth);
  std::optional<Data> Contents(const Value* value);
  template <typename T>
  std::optional<List<T>> Elements(const Value* value);
  const std::optional<Ratios>& Formulas(const Value* value, int depth);
  std::optional<Ratios> Derive(const Value* value, int depth);
  std::optional<Ratios> Move(const Node& node, size_t moved, int depth);
  static std::optional<Ratio> Compute(const Node& node, const Ratios& operands);

  Module& module_;
  std::unordered_map<const Value*, bool> is_fixed_;
  std::unordered_map<const Value*, std::optional<Data>> contents_;
  std::unordered_map<const Value*, std::optional<Ratios>> formulas_;
};

// A tensor that holds these sizes.
Expr TensorOfSizes(Builder& builder, const Dims& sizes, DType type = DType::kInt64);

// Throws unless it is a constant.
int64_t FixedValue(const SymInt& size);
int WrapAxis(int64_t axis, int rank);

}  // namespace tallow::compiler
