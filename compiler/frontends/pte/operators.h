// What Tallow must know of ExecuTorch's kernels, whose arguments a .pte file gives by position.
#pragma once

#include "compiler/frontends/lowering_table.h"
#include "compiler/ir/known_values.h"

namespace tallow::compiler::pte {

// One of a call's arguments.
struct Operand {
  enum Kind : uint8_t { kNone, kTensor, kInt, kFloat, kBool, kText, kList };

  Kind kind = kNone;
  Expr value = {};  // a number is a scalar
  std::string text = {};
  List<Operand> items = {};
};

// The arguments by their names in PyTorch's schema.
struct Operands {
  bool has(const std::string& name) const;
  const Operand& operator[](const std::string& name) const;
  Expr first() const { return all[0].second.value; }
  // Of a number or of a list. It is empty for None.
  Dims sizes(const std::string& name) const;
  int64_t integer(const std::string& name) const { return FixedValue(sizes(name)[0]); }

  Builder& builder;
  KnownValues& known;
  List<std::pair<std::string, Operand>> all = {};
};

// The shape of each result. The file has only their largest.
using ShapeRule = List<Dims> (*)(const Operands& operands, size_t count);

struct Kernel {
  // Of the arguments before the results. One that begins with an underscore means nothing here.
  const char* arguments;
  // If PyTorch's lowering needs to be told the shapes.
  ShapeRule shapes = nullptr;
  // In place of PyTorch's lowering.
  Expr (*lower)(const Operands& operands) = nullptr;
};

// The name is as in "aten::add.out". Null if Tallow lacks it.
const Kernel* FindKernel(const std::string& name, const std::string& overload);

// In shape_rules.cc.
List<Dims> LikeFirst(const Operands& operands, size_t count);
List<Dims> LikeIndex(const Operands& operands, size_t count);
List<Dims> PickedShapes(const Operands& operands, size_t count);
List<Dims> ShuffledShape(const Operands& operands, size_t count);
List<Dims> GivenSize(const Operands& operands, size_t count);
List<Dims> ViewShape(const Operands& operands, size_t count);
List<Dims> ExpandedShape(const Operands& operands, size_t count);
List<Dims> UnsqueezedShape(const Operands& operands, size_t count);
List<Dims> SqueezedShape(const Operands& operands, size_t count);
List<Dims> ReducedShape(const Operands& operands, size_t count);
List<Dims> RangeShape(const Operands& operands, size_t count);
List<Dims> WindowShape(const Operands& operands, size_t count);
List<Dims> ResizedShape(const Operands& operands, size_t count);
List<Dims> SplitShapes(const Operands& operands, size_t count);
List<Dims> NormShapes(const Operands& operands, size_t count);

}  // namespace tallow::compiler::pte
