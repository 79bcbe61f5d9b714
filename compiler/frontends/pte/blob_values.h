// The tensors of an XNNPACK blob.
#pragma once

#include "compiler/frontends/pte/blob_generated.h"
#include "compiler/frontends/pte/storage.h"
#include "compiler/ir/builders/quantization.h"

namespace tallow::compiler::pte {

class BlobValues {
 public:
  BlobValues(Part blob, Storage& storage, Region& region);

  const blob::Graph& graph() const { return *graph_; }
  Bytes bytes() const { return tables_; }
  // The ids of the delegate's inputs or outputs, by their positions among its arguments.
  std::map<uint32_t, uint32_t> Arguments(bool outputs) const;

  // As real numbers. An id that means "none" gives an empty one.
  Expr Real(uint32_t id);
  // Rounds them, if the tensor is quantized.
  void SetReal(uint32_t id, Expr x);
  // As the blob stores it, but for halves, which are held as float32.
  Expr Stored(uint32_t id);
  void SetStored(uint32_t id, Expr x) { entries_.at(id).value = x; }

  // Whether the blob rounds it to int8 with scales that it finds as it runs. It is held unrounded.
  bool IsRoundedDynamically(uint32_t id) const;
  // Nothing unless it is a quantized matrix with scales for rows or parts of rows.
  std::optional<GroupedLevels> Matrix(uint32_t id);

 private:
  struct Entry {
    const blob::Tensor* tensor = nullptr;
    const blob::QuantizedTensor* quantized = nullptr;
    Expr value = {};
  };

  Part Data(uint32_t index) const;
  template <typename Table>
  Expr Scales(const Entry& entry, DType stored) const;
  QuantizationParameters ParametersOf(const Entry& entry, int rank) const;

  Storage& storage_;
  Region& region_;
  Part data_;
  Bytes tables_;
  const blob::Graph* graph_;
  std::map<uint32_t, Entry> entries_;
};

}  // namespace tallow::compiler::pte
