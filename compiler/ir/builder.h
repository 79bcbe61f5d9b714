// Adds nodes to a graph. With Expr, lowerings and rewrite rules read like array code.
#pragma once

#include <initializer_list>
#include <vector>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

class Builder;

// A value, and the builder that operations on it go to.
class Expr {
 public:
  Expr() = default;
  Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  Value* value() const { return Present().value_; }
  Builder& builder() const { return *Present().builder_; }
  DType type() const { return Present().value_->type; }
  const Dims& shape() const { return Present().value_->shape; }
  int rank() const { return Present().value_->rank(); }
  // A negative axis counts from the end.
  const SymInt& size(int axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }

 private:
  // A file may leave out any argument.
  const Expr& Present() const {
    if (value_ == nullptr) Unsupported("a tensor that it needs is missing");
    return *this;
  }

  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

// An operator's attributes, encoded.
struct Attributes {
  Dims ints = {};
  List<double> floats = {};
};

template <typename Attrs>
using IfAttrs = std::enable_if_t<ops::kHasFields<Attrs>>;

// Appends to the given ones, as for the records of a chain.
template <typename Attrs>
Attributes Encode(const Operator& op, Attrs attrs, Attributes attributes = {}) {
  ops::Encoder<Attributes> encoder(op, attributes);
  attrs.Fields(encoder);
  return attributes;
}

inline Attributes AttributesOf(const Node& node) { return {node.ints, node.floats}; }

// Those of the node, with another value for the part that they begin with.
template <typename Attrs>
Attributes AttributesOf(const Node& node, const Attrs& part) {
  Attributes all = AttributesOf(node);
  const Attributes first = Encode(*node.op, part);
  for (size_t i = 0; i < first.ints.size(); ++i) all.ints[i] = first.ints[i];
  for (size_t i = 0; i < first.floats.size(); ++i) all.floats[i] = first.floats[i];
  return all;
}

struct TensorType {
  DType type;
  Dims shape;
};

class Builder {
 public:
  Builder(Module& module, std::vector<Node*>& nodes) : module_(module), nodes_(nodes) {}

  Module& module() const { return module_; }
  void set_debug_handle(uint32_t handle) { debug_handle_ = handle; }
  uint32_t debug_handle() const { return debug_handle_; }
  Expr operator()(Value* value) { return {*this, value}; }

  // Each of these throws if the operator's shape function refuses the node.
  Node* Add(Node node);
  List<Expr> EmitAll(const Operator& op, const List<Expr>& inputs,
                     const std::vector<TensorType>& results, Attributes attributes = {});
  Expr Emit(const Operator& op, const List<Expr>& inputs, DType type, Dims shape,
            Attributes attributes = {});
  template <typename Attrs, typename = IfAttrs<Attrs>>
  Expr Emit(const Operator& op, const List<Expr>& inputs, DType type, Dims shape,
            const Attrs& attrs) {
    return Emit(op, inputs, type, std::move(shape), Encode(op, attrs));
  }

  Expr Constant(DType type, Dims shape, Data data);
  Expr Real(double value, DType type);
  Expr Integer(const SymInt& value, DType type = DType::kInt64);
  // 0, 1, ..., count - 1.
  Expr Iota(const SymInt& count);

  // Ends a stage, and gives the scalar's value as a size. For a float64, that is its bits.
  SymInt Bind(Expr scalar, Interval bounds);
  void Guard(const SymInt& condition, const std::string& wording);

 private:
  Module& module_;
  std::vector<Node*>& nodes_;
  uint32_t debug_handle_ = 0;
};

// The narrowest type that arithmetic kernels have and that holds this one.
DType ComputeType(DType type);

Dims WithSize(Dims shape, int axis, const SymInt& size);
Dims BroadcastShape(const Dims& a, const Dims& b);
List<int> Inverse(const List<int>& order);
List<int> OrderOf(const Node& permute);

// Gives the results of the node that has just made x other formulas for some sizes, from this axis
// on. The node's shape function checks in each run that they are right.
void RestateSizes(Expr x, int axis, const Dims& sizes);

// Each of these gives its operand back where there is nothing to do.
Expr Cast(Expr x, DType type);
Expr Reshape(Expr x, const Dims& shape);
Expr Permute(Expr x, const List<int>& order);
Expr Expand(Expr x, const Dims& shape);
Expr Slice(Expr x, int axis, const SymInt& start, const SymInt& length, const SymInt& step = 1);
Expr Concat(const List<Expr>& parts, int axis);
// Before and after, for each dimension.
Expr Pad(Expr x, const Dims& padding, Expr fill);

Expr Unsqueeze(Expr x, int axis);
Expr Squeeze(Expr x, int axis);
Expr Flatten(Expr x);
// Adds leading dimensions of size 1.
Expr WithRank(Expr x, int rank);
// Shapes a vector so that it broadcasts along one axis of a tensor of this rank.
Expr AlongAxis(Expr vector, int axis, int rank);
Expr Transpose(Expr x, int a, int b);
Expr MoveAxis(Expr x, int from, int to);
Expr Select(Expr x, int axis, const SymInt& index);
Expr SliceScatter(Expr x, Expr part, int axis, const SymInt& start, const SymInt& step = 1);
// The indices address the dimensions from `axis` on.
Expr Index(Expr x, const List<Expr>& indices, int axis, bool wrap = false);
Expr IndexPut(Expr x, const List<Expr>& indices, Expr updates, int axis,
              ops::Combine combine = ops::kReplace, bool wrap = false);
Expr Gather(Expr x, Expr index, int axis);

// These compute in a wider type where the operator lacks the operands' own.
Expr Apply(const Operator& op, Expr x, Attributes attributes = {});
template <typename Attrs, typename = IfAttrs<Attrs>>
Expr Apply(const Operator& op, Expr x, const Attrs& attrs) {
  return Apply(op, x, Encode(op, attrs));
}
Expr Apply(const Operator& op, Expr a, Expr b);
Expr Compare(const Operator& op, Expr a, Expr b);
// Reduced dimensions stay, with size 1.
Expr Reduce(const Operator& op, Expr x, List<int> axes);

Expr Where(Expr condition, Expr a, Expr b);
Expr Not(Expr condition);
Expr Clamp(Expr x, double min, double max);
// Both have rank 2 or more.
Expr Matmul(Expr a, Expr b, bool b_transposed = false);
Expr Linear(Expr x, Expr weight, Expr bias = {});

Expr Quantize(Expr x, Scale scale, int64_t min = INT8_MIN, int64_t max = INT8_MAX);
Expr Dequantize(Expr q, Scale scale);

// A scalar of the type of x.
inline Expr Like(Expr x, double value) { return x.builder().Real(value, x.type()); }
inline Expr Like(Expr x, const SymInt& value) { return x.builder().Integer(value, x.type()); }
inline Expr Like(Expr x, int value) { return Like(x, SymInt(value)); }

#define TALLOW_EXPR_OPERATOR(sign, expression)                            \
  inline Expr operator sign(Expr a, Expr b) { return expression; }        \
  template <typename Number, typename = decltype(Like(Expr(), Number()))> \
  Expr operator sign(Expr a, const Number& b) {                           \
    return a sign Like(a, b);                                             \
  }                                                                       \
  template <typename Number, typename = decltype(Like(Expr(), Number()))> \
  Expr operator sign(const Number& a, Expr b) {                           \
    return Like(b, a) sign b;                                             \
  }
TALLOW_EXPR_OPERATOR(+, Apply(ops::kAdd, a, b))
TALLOW_EXPR_OPERATOR(-, Apply(ops::kSubtract, a, b))
TALLOW_EXPR_OPERATOR(*, Apply(ops::kMultiply, a, b))
TALLOW_EXPR_OPERATOR(/, Apply(ops::kDivide, a, b))
TALLOW_EXPR_OPERATOR(%, Apply(ops::kRemainder, a, b))
TALLOW_EXPR_OPERATOR(&, Apply(ops::kBitwiseAnd, a, b))
TALLOW_EXPR_OPERATOR(|, Apply(ops::kBitwiseOr, a, b))
TALLOW_EXPR_OPERATOR(==, Compare(ops::kEqual, a, b))
TALLOW_EXPR_OPERATOR(!=, Compare(ops::kNotEqual, a, b))
TALLOW_EXPR_OPERATOR(<, Compare(ops::kLess, a, b))
TALLOW_EXPR_OPERATOR(<=, Compare(ops::kLessEqual, a, b))
TALLOW_EXPR_OPERATOR(>, Compare(ops::kLess, b, a))
TALLOW_EXPR_OPERATOR(>=, Compare(ops::kLessEqual, b, a))
#undef TALLOW_EXPR_OPERATOR

inline Expr operator-(Expr x) { return Apply(ops::kNegate, x); }

}  // namespace tallow::compiler
