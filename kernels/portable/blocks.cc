#include "kernels/portable/blocks.h"

#include <cstring>

#include "kernels/portable/strided.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

int64_t BytesPerThread(const KernelContext& call, BlockSizes sizes) {
  int64_t bytes = sizes.scratch_floats * int64_t{sizeof(float)};
  for (size_t i = 0; i < call.input_count(); ++i)
    bytes += sizes.elements * ElementBytes(call.input(i).type);
  return bytes;
}

// The output's dimensions from the inside out, merged where all inputs allow it. A block is part of
// one row of the first, or several whole rows.
class Blocks {
 public:
  Blocks(const KernelContext& call, int64_t most)
      : call_(call), inputs_(static_cast<int>(call.input_count())), most_(most) {
    const Shape& shape = call.output().shape;
    Strided layouts[kMaxBlockInputs];
    for (int k = 0; k < inputs_; ++k) layouts[k] = Broadcast(call.input(k), shape.rank);
    for (int dimension = shape.rank - 1; dimension >= 0; --dimension) {
      if (shape[dimension] == 1) continue;
      bool merges = loops_ > 0;
      for (int k = 0; merges && k < inputs_; ++k)
        merges = layouts[k].strides[dimension] == strides_[k][loops_ - 1] * sizes_[loops_ - 1];
      for (int k = 0; !merges && k < inputs_; ++k)
        strides_[k][loops_] = layouts[k].strides[dimension];
      sizes_[merges ? loops_ - 1 : loops_++] *= shape[dimension];
    }
    rows_per_block_ = std::max<int64_t>(most / sizes_[0], 1);
    blocks_per_row_ = (sizes_[0] + most - 1) / most;
    blocks_per_plane_ = (sizes_[1] + rows_per_block_ - 1) / rows_per_block_ * blocks_per_row_;
    count_ = shape.Count() / (sizes_[0] * sizes_[1]) * blocks_per_plane_;
  }

  int64_t count() const { return count_; }

  void Run(int64_t first, int64_t last, uint8_t* scratch,
           FunctionRef<void(const ElementBlock&)> visit) const {
    Gathered gathered[kMaxBlockInputs] = {};
    for (int k = 0; k < inputs_; ++k) {
      gathered[k].memory = scratch;
      scratch += most_ * ElementBytes(call_.input(k).type);
    }
    const Tensor& output = call_.output();
    ElementBlock block = {{}, nullptr, 0, reinterpret_cast<float*>(scratch)};
    int64_t plane = first / blocks_per_plane_;
    int64_t row = first % blocks_per_plane_ / blocks_per_row_ * rows_per_block_;
    int64_t column = first % blocks_per_row_ * most_;
    for (int64_t left = last - first; left > 0; --left) {
      const int64_t rows = std::min(rows_per_block_, sizes_[1] - row);
      const int64_t columns = std::min(most_, sizes_[0] - column);
      for (int k = 0; k < inputs_; ++k) {
        const uint8_t* start = PlaneOf(k, plane) + row * strides_[k][1] + column * strides_[k][0];
        block.inputs[k] = Gather(k, start, rows, columns, gathered[k]);
      }
      block.output = output.as<uint8_t>() +
                     ((plane * sizes_[1] + row) * sizes_[0] + column) * ElementBytes(output.type);
      block.count = rows * columns;
      visit(block);
      column += columns;
      if (column < sizes_[0]) continue;
      column = 0;
      row += rows;
      if (row < sizes_[1]) continue;
      row = 0;
      ++plane;
    }
  }

 private:
  // What an input's scratch holds. A broadcast input often serves the next block as it is.
  struct Gathered {
    uint8_t* memory;
    const uint8_t* start;
    int64_t count;
  };

  const uint8_t* PlaneOf(int input, int64_t plane) const {
    const uint8_t* start = call_.input(input).as<uint8_t>();
    for (int loop = 2; loop < loops_; plane /= sizes_[loop++]) {
      start += plane % sizes_[loop] * strides_[input][loop];
    }
    return start;
  }

  const void* Gather(int input, const uint8_t* start, int64_t rows, int64_t columns,
                     Gathered& gathered) const {
    const int64_t* strides = strides_[input];
    const int width = ElementBytes(call_.input(input).type);
    const int64_t row_bytes = columns * width;
    if (strides[0] != 0 && (rows == 1 || strides[1] == row_bytes)) return start;
    if (gathered.start == start && gathered.count >= rows * columns) return gathered.memory;
    gathered.start = start;
    gathered.count = rows * columns;
    for (uint8_t* to = gathered.memory; rows-- > 0; start += strides[1], to += row_bytes) {
      if (strides[0] != 0) {
        std::memcpy(to, start, static_cast<size_t>(row_bytes));
      } else {
        RepeatElement(start, width, columns, to);
      }
    }
    return gathered.memory;
  }

  const KernelContext& call_;
  int inputs_;
  int64_t most_;
  int loops_ = 0;
  int64_t sizes_[kMaxRank] = {1, 1, 1, 1, 1, 1, 1, 1};
  int64_t strides_[kMaxBlockInputs][kMaxRank] = {};  // in bytes
  int64_t rows_per_block_;
  int64_t blocks_per_row_;
  int64_t blocks_per_plane_;
  int64_t count_;
};

}  // namespace

void ReserveBlockScratch(const KernelContext& call, BlockSizes sizes) {
  call.ReserveScratch(call.thread_count() * BytesPerThread(call, sizes));
}

void ForEachBlock(const KernelContext& call, BlockSizes sizes,
                  FunctionRef<void(const ElementBlock&)> visit) {
  // The blocks of a task.
  const int64_t each = std::max<int64_t>((16 << 10) / sizes.elements, 1);
  const Blocks blocks(call, sizes.elements);
  const int64_t bytes = BytesPerThread(call, sizes);
  call.ParallelFor((blocks.count() + each - 1) / each, [&](int thread, int64_t task) {
    blocks.Run(task * each, std::min((task + 1) * each, blocks.count()),
               call.scratch<uint8_t>() + thread * bytes, visit);
  });
}

}  // namespace tallow::ops
