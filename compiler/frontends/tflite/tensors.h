// The types, the contents and the quantization of a LiteRT file's tensors.
#pragma once

#include "compiler/frontends/flat_file.h"
#include "compiler/frontends/tflite/model_generated.h"
#include "compiler/ir/builders/quantization.h"

namespace tallow::compiler::tflite {

inline constexpr int kComplexCode = 8;
inline constexpr int kInt4Code = 17;

// An int4 is held as an int8, and a complex64 as a float64. Throws for a type that Tallow lacks.
DType TypeOf(int code);

// Whether its elements are levels, which stand for real numbers.
bool IsQuantized(const file::Tensor& tensor);
// The one scale of a tensor that has only one.
std::optional<Scale> ScaleOf(const file::Tensor& tensor);

class TensorReader {
 public:
  TensorReader(const SourceFile& source, const file::Model& model, KnownValues& known)
      : source_(source), model_(model), known_(known) {}

  Bytes bytes() const { return source_.contents->bytes(); }
  // A part of the file that a table points to.
  Bytes Part(uint64_t offset, uint64_t size) const;
  // Empty if it has no contents.
  Expr Constant(const file::Tensor& tensor, Builder& builder) const;

  // These two leave a tensor alone that is not quantized, but for halves, which are widened. Levels
  // of 16 bits stay float32 between operators.
  Expr Real(const file::Subgraph& graph, const file::Tensor& tensor, Expr levels) const;
  Expr Stored(const file::Tensor& tensor, Expr x) const;
  // Of a quantized matrix of weights.
  GroupedLevels Matrix(const file::Subgraph& graph, const file::Tensor& tensor, Expr levels) const;

 private:
  QuantizationParameters ParametersOf(const file::Tensor& tensor, Expr x) const;
  Expr Densified(const file::Tensor& tensor, Bytes data, Builder& builder) const;

  const SourceFile& source_;
  const file::Model& model_;
  KnownValues& known_;
};

}  // namespace tallow::compiler::tflite
