// The matrix product that linear layers, convolutions, recurrent steps and attention share.
//
// Its right operand is packed into panels of PanelWidth() columns. A panel holds its rows one after
// the other, and the last is only as many units wide as it must be.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/portable/fused_layers.h"
#include "runtime/executor/fast_kernel.h"

namespace tallow::simd {

// What a microkernel computes in one pass over a panel.
struct Tile {
  int64_t rows;
  int64_t columns;
};

// A deeper product goes in several passes, so that two panels fit in the L2 cache.
inline constexpr int64_t kSlabDepth = 1024;
// Narrow weights are widened this many rows of a panel at a time, which then stay in the L1 cache.
inline constexpr int64_t kWidenedDepth = 256;

int64_t PanelWidth();
// The columns, rounded up to the microkernel's unit.
int64_t PackedWidth(int64_t columns);

// The address of weights, which are float32 or narrower.
struct Weights {
  Weights(const float* floats = nullptr) : data(floats) {}
  Weights(const void* data, DType type) : data(data), type(type) {}
  explicit Weights(const Tensor& tensor) : data(tensor.data), type(tensor.type) {}
  // Those of a call whose layout is a PanelLayout.
  static Weights PackedFor(const KernelContext& call);

  Weights operator+(int64_t elements) const {
    return {data != nullptr ? bytes() + elements * ElementBytes(type) : nullptr, type};
  }
  const float* floats() const { return static_cast<const float*>(data); }
  const uint8_t* bytes() const { return static_cast<const uint8_t*>(data); }

  const void* data;
  DType type = DType::kFloat32;
};

// Narrow weights stay so in memory, unless the CPU has no quick way to widen them.
DType PackedType(DType type);
// For so many elements of the PackedType of input 1.
PackedLayout PanelLayout(const KernelContext& call, int64_t elements, int64_t variant = 0);

// The two have one type, or else `to` is float32. This and the packing below write to `to`.
void TransposeWeights(Weights from, int64_t from_stride, int64_t rows, int64_t columns, Weights to,
                      int64_t to_stride);

// A matrix in memory, whose element (k, column) is at k * depth_stride + column * column_stride.
// One of the two strides is 1.
struct Unpacked {
  Weights data;
  int64_t depth;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;

  int64_t packed_count() const { return depth * PackedWidth(columns); }
};

// As the rows from `first` on of a matrix of `depth` rows.
void PackRows(const Unpacked& matrix, int64_t first, int64_t depth, Weights packed);
inline void Pack(const Unpacked& matrix, Weights packed) {
  PackRows(matrix, 0, matrix.depth, packed);
}
// The same, on the call's threads.
void Pack(const KernelContext& call, const Unpacked& matrix, Weights packed);

template <typename T>
struct Rows {
  Rows At(int64_t row, int64_t column) const {
    return {data != nullptr ? data + row * stride + column : nullptr, stride};
  }

  T* data = nullptr;
  int64_t stride = 0;
};

// c = activation(clamp(a b + bias + addend))
struct GemmArgs {
  // The finishing steps of a linear layer or a convolution, and all of its output.
  static GemmArgs OfLayer(const KernelContext& call);
  static GemmArgs OfSizes(int64_t rows, int64_t columns, int64_t depth) {
    return {{}, {}, {}, rows, columns, depth};
  }

  void SetEpilogue(const ops::Epilogue& epilogue) {
    min = static_cast<float>(epilogue.bounds.min);
    max = static_cast<float>(epilogue.bounds.max);
    activation = epilogue.activation;
  }

  // The first column is where a panel begins, unless `b` is then set anew.
  GemmArgs Block(int64_t first_row, int64_t row_count, int64_t first_column,
                 int64_t column_count) const;

  Rows<const float> a;
  Weights b = {};
  Rows<float> c;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  // above 0
  const float* bias = nullptr;
  Rows<const float> addend = {};  // may be c
  float min = -INFINITY;
  float max = INFINITY;
  int64_t activation = ops::kNoActivation;
  // What the caller multiplies by next. It is fetched into the cache during the last panel.
  const void* next_b = nullptr;
};

void Multiply(const GemmArgs& product);

// For one row by narrow weights: does all but the activation for the whole panels, and gives how
// many columns that was.
int64_t MultiplyNarrowRow(const GemmArgs& product);

// Cuts a product into blocks that suit the caches and keep the threads busy.
class Blocking {
 public:
  // If `gathers`, each block first copies its rows of a, so cutting the columns has a price.
  Blocking(Tile tile, const GemmArgs& product, int threads, bool gathers);
  // For the float32 microkernel.
  Blocking(const GemmArgs& product, int threads, bool gathers);

  int64_t count() const { return row_parts_ * column_parts_; }
  int64_t most_rows() const;
  struct Extent {
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t columns;
  };
  Extent ExtentOf(int64_t index) const;
  GemmArgs Block(const GemmArgs& product, int64_t index) const;

 private:
  int64_t rows_;
  int64_t columns_;
  Tile tile_;
  int64_t row_parts_;
  int64_t column_parts_;
};

}  // namespace tallow::simd
