// One of LiteRT's operators, as the function that lowers it sees it.
#pragma once

#include "compiler/frontends/tflite/importer.h"

namespace tallow::compiler::tflite {

class Call;

// Real numbers, which the call rounds where the file's tensors are quantized.
struct Results : List<Expr> {
  Results() = default;
  Results(Expr result) : List{result} {}
  Results(std::initializer_list<Expr> results) : List(results) {}
  Results(List<Expr> results) : List(std::move(results)) {}
};

using Lower = Results (*)(Call& call);

class Call {
 public:
  Call(const file::Operator& op, std::string name, Scope& scope, Importer& importer)
      : op_(op), name_(std::move(name)), scope_(scope), importer_(importer) {}

  void LowerWith(Lower lower);

  const std::string& name() const { return name_; }
  bool name_has(const char* part) const { return name_.find(part) != std::string::npos; }
  const file::Operator& op() const { return op_; }
  Scope& scope() const { return scope_; }
  Importer& importer() const { return importer_; }
  Region& region() const { return scope_.region; }
  Builder& builder() const { return scope_.region.builder(); }
  KnownValues& known() const { return scope_.region.known(); }

  template <typename Table>
  const Table& options() const {
    return VerifiedAs<Table>(op_.options() != nullptr ? op_.options() : op_.later_options(),
                             importer_.tensors().bytes());
  }
  Bytes custom_options() const;

  size_t input_count() const { return SizeOf(op_.inputs()); }
  size_t output_count() const { return SizeOf(op_.outputs()); }
  bool has(size_t index) const { return index < input_count() && At(op_.inputs(), index) >= 0; }
  const file::Tensor& tensor(size_t index) const {
    return At(scope_.graph.tensors(), At(op_.inputs(), index));
  }
  const file::Tensor& result_tensor(size_t index = 0) const {
    return At(scope_.graph.tensors(), At(op_.outputs(), index));
  }
  Slot slot(size_t index) const { return importer_.Read(scope_, At(op_.inputs(), index)); }
  // As the file stores it, and as real numbers. They are empty for an input that is left out.
  Expr stored(size_t index) const { return has(index) ? builder()(slot(index).value) : Expr(); }
  Expr input(size_t index = 0) const { return has(index) ? Real(index, stored(index)) : Expr(); }
  List<Expr> inputs() const;
  // For elements that come from an input.
  Expr Real(size_t index, Expr stored) const;
  // An input's elements. Those that depend on data are read as the model runs.
  Dims sizes(size_t index, Interval bounds = {}) const {
    return known().Read(stored(index), bounds);
  }
  SymInt size(size_t index, Interval bounds = {}) const { return sizes(index, bounds)[0]; }
  List<int> axes(size_t index, int rank) const;

  // Gives an input that is a variable new contents.
  void Update(size_t index, Expr x) const;
  // In place of a result that the lowering returns.
  void Define(size_t output, const Slot& slot) const {
    importer_.Write(scope_, At(op_.outputs(), output), slot);
  }

 private:
  const file::Operator& op_;
  std::string name_;
  Scope& scope_;
  Importer& importer_;
};

}  // namespace tallow::compiler::tflite
