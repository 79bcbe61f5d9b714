// What each of PyTorch's symbols means in Tallow's sizes.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "compiler/frontends/pt2/exported_program.h"
#include "compiler/frontends/pt2/formula_parser.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/failure.h"

namespace tallow::compiler {

// Something that an earlier node should have given is missing. If that node was refused, this is
// only a consequence.
class MissingOperand : public Failure {
 public:
  explicit MissingOperand(const std::string& what)
      : Failure(Usual(Error::kUnsupportedModel, "nothing defines " + what)) {}
};

class Symbols {
 public:
  explicit Symbols(const ExportedProgram& program) : program_(program) {}

  Number Evaluate(const Formula& formula);
  Dims Shape(const std::vector<Formula>& sizes);

  // The symbol's name, if the formula is one symbol that has no meaning yet.
  std::optional<std::string> Undefined(const Formula& formula) const;
  void Define(const std::string& name, const Number& value) { known_[name] = value; }
  // Makes a formula that rounds a float mean this instead, wherever it stands from now on. False
  // if it is of another form, or has a meaning already.
  bool Correct(const Formula& formula, const Number& value);
  Interval RangeOf(const std::string& name) const;

  // What a block defines means nothing after it.
  struct Meanings {
    std::map<std::string, Number> known;
    Corrections corrections;
  };
  Meanings meanings() const { return {known_, corrections_}; }
  void Restore(const Meanings& meanings);

  // A size of an input, or the value of an integer input.
  struct InputSize {
    const Formula* formula;
    size_t input;
    int dimension;  // -1 for the value
    std::string name;
  };
  // Defines the symbols that come from inputs. Gives each size's range.
  std::vector<InputRange> BindInputs(const std::vector<InputSize>& sizes, Method& method);

  // Counts that PyTorch takes for 2 or more, though the model has not asked for that.
  std::vector<SymInt> assumed_plural;

  // Adds the conditions that PyTorch recorded beside the graph.
  void AddGuards(Builder& builder);

 private:
  bool TryBind(const InputSize& size, bool allow_derived, Method& method, InputRange* range);
  Number EvaluateStrictly(const Formula& formula);
  Number ResolveSymbol(const std::string& name) const;
  Number ResolveReference(const std::string& reference);

  const ExportedProgram& program_;
  std::map<std::string, Number> known_;
  Corrections corrections_;
  std::unordered_map<std::string, Number> evaluated_;
};

}  // namespace tallow::compiler
