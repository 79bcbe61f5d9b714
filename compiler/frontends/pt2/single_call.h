// Lowers one of PyTorch's operators for a front end whose files hold them in another form.
#pragma once

#include "compiler/frontends/pt2/exported_program.h"
#include "compiler/ir/builder.h"

namespace tallow::compiler {

class SingleCall {
 public:
  struct Result {
    DType type;
    // One that is missing is whatever the lowering gives.
    List<std::optional<SymInt>> sizes;
    bool is_needed = true;
  };

  // The target is as in "aten.add.Tensor".
  SingleCall(Builder& builder, const std::string& target);

  Argument Tensor(Expr x);
  Argument Size(const SymInt& size);
  void Add(const std::string& name, const Argument& argument);

  // A result that is not needed may be empty. The counter is that of random numbers, if the
  // operator draws any.
  List<Expr> Lower(const std::vector<Result>& results, Expr* counter = nullptr);

 private:
  Formula FormulaOf(const SymInt& size);
  Argument Declare(DType type, const List<std::optional<SymInt>>& sizes);

  Builder& builder_;
  ExportedGraph graph_;
  std::map<std::string, Value*> tensors_;
  std::map<std::string, SymInt> symbols_;
};

}  // namespace tallow::compiler
