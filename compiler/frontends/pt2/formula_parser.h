// Reads PyTorch's size expressions: sympy's srepr text, and the Python of its guards.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "compiler/ir/sym_int.h"

namespace tallow::compiler {

// A bool is the integer 0 or 1.
struct Number {
  static Number Float(double value);

  SymInt value;  // the bits of a float
  bool is_float = false;
};

// Gives the value of a symbol, such as s0, or of a reference, such as L['x'].size()[0].
using Resolver = std::function<Number(const std::string& name)>;

// Values that stand in for some calls of functions, by their text.
using Corrections = std::map<std::string, Number, std::less<>>;

// Throws a Failure for what it cannot read.
Number ParseFormula(const std::string& text, const Resolver& resolve,
                    const Corrections& corrections = {});

// A function by its name in sympy, or in Python's modules operator, math and torch.
std::optional<Number> ApplyFunction(const std::string& name, const std::vector<Number>& arguments);

}  // namespace tallow::compiler
