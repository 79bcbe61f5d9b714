// Symbolic integers, kept as polynomials in a canonical form so that equal sizes compare equal.
#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "compiler/ir/list.h"
#include "schema/program_generated.h"

namespace tallow::compiler {

using schema::SizeOp;

// An end of an Interval that is this large is no bound.
inline constexpr int64_t kUnbounded = int64_t{1} << 62;

struct Interval {
  int64_t min = -kUnbounded;
  int64_t max = kUnbounded;
};

struct Symbol {
  std::string name;  // unique in its method, and shown to people
  Interval bounds;   // enforced when the model runs
  int64_t hint = 0;  // its value in the example, or a guess if it depends on data
  bool depends_on_data = false;
  bool is_guessed = false;  // the file has no example, so the model may not take the hint
};

struct Factor;

struct Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Factor>> factors;
};

class SymInt {
 public:
  SymInt(int64_t constant = 0) : constant_(constant) {}
  static SymInt Of(const Symbol& symbol);
  // Simplifies where the operands' forms and bounds allow it.
  static SymInt Apply(SizeOp op, const SymInt& left, const SymInt& right = 0);
  static SymInt Unsimplified(SizeOp op, const SymInt& left, const SymInt& right);

  // What two sizes broadcast to, if they can.
  static SymInt Broadcast(const SymInt& a, const SymInt& b);

  bool is_constant() const { return terms_ == nullptr; }
  // The size is this plus the sum of its terms.
  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const;

  Interval bounds() const;
  int64_t hint() const;
  bool depends_on_data() const { return HasSymbol(&Symbol::depends_on_data); }
  bool is_guessed() const { return HasSymbol(&Symbol::is_guessed); }
  void CollectSymbols(std::vector<std::string>* names) const;
  std::string text() const;

  // Equal in form, which implies equal in value.
  bool operator==(const SymInt& other) const;
  bool operator!=(const SymInt& other) const { return !(*this == other); }

 private:
  bool HasSymbol(bool Symbol::* property) const;
  static SymInt Sum(int64_t constant, std::vector<Term> terms);
  static SymInt Product(const SymInt& left, const SymInt& right);
  static SymInt Divide(SizeOp op, const SymInt& left, const SymInt& right);

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// A symbol, or an operation that a polynomial cannot express.
struct Factor {
  SizeOp op;
  SymInt left;
  SymInt right;
  Symbol facts;  // its name is the factor's text
  uint32_t depth = 0;
  std::vector<SymInt> broadcast = {};  // the sizes that it is the broadcast of, if any
};

inline SymInt operator+(const SymInt& a, const SymInt& b) {
  return SymInt::Apply(SizeOp::Add, a, b);
}
inline SymInt operator*(const SymInt& a, const SymInt& b) {
  return SymInt::Apply(SizeOp::Multiply, a, b);
}
inline SymInt operator-(const SymInt& a) { return a * -1; }
inline SymInt operator-(const SymInt& a, const SymInt& b) { return a + -b; }
// These two round as Python does.
inline SymInt operator/(const SymInt& a, const SymInt& b) {
  return SymInt::Apply(SizeOp::FloorDivide, a, b);
}
inline SymInt operator%(const SymInt& a, const SymInt& b) {
  return SymInt::Apply(SizeOp::Modulo, a, b);
}
inline SymInt Min(const SymInt& a, const SymInt& b) { return SymInt::Apply(SizeOp::Min, a, b); }
inline SymInt Max(const SymInt& a, const SymInt& b) { return SymInt::Apply(SizeOp::Max, a, b); }
// These two give 0 or 1.
inline SymInt IsEqual(const SymInt& a, const SymInt& b) {
  return SymInt::Apply(SizeOp::Equal, a, b);
}
inline SymInt IsLess(const SymInt& a, const SymInt& b) { return SymInt::Apply(SizeOp::Less, a, b); }

inline std::ostream& operator<<(std::ostream& out, const SymInt& size) {
  return out << size.text();
}

inline int64_t ConstantPart(const SymInt& size) { return size.constant(); }

using Dims = List<SymInt>;

// The product of the dimensions [first, last).
SymInt Count(const Dims& dims, size_t first = 0, size_t last = SIZE_MAX);

}  // namespace tallow::compiler
