// Linear layers and batched matrix products.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/tasks.h"

namespace tallow::simd {
namespace {

Unpacked WeightOf(const KernelContext& call) {
  const Tensor& weight = call.input(1);
  return {Weights(weight), weight.shape[1], weight.shape[0], 1, weight.shape[1]};
}

bool AcceptsLinear(const KernelContext& call) { return call.input(1).count() > 0; }

Status RunLinear(const KernelContext& call) {
  GemmArgs product = GemmArgs::OfLayer(call);
  product.a = {call.input(0).as<float>(), product.depth};
  const Blocking blocking(product, call.thread_count(), false);
  call.ParallelFor(blocking.count(),
                   [&](int, int64_t index) { Multiply(blocking.Block(product, index)); });
  return {};
}

// The first of the matrices in input 1.
Unpacked RightMatrix(const KernelContext& call) {
  const int64_t depth = call.input(0).shape.back();
  const int64_t columns = call.output().shape.back();
  const bool transposed = ops::Decode<ops::MatmulAttrs>(call).b_is_transposed;
  return {call.input(1).as<float>(), depth, columns, transposed ? 1 : columns,
          transposed ? depth : 1};
}

int64_t MatrixCount(const Tensor& tensor) { return tensor.shape.Count(0, tensor.rank() - 2); }

bool AcceptsMatmul(const KernelContext& call) {
  return call.input(1).count() > 0 && call.output().shape[call.output().rank() - 2] > 1;
}

PackedLayout MatmulLayout(const KernelContext& call) {
  return {MatrixCount(call.input(1)) * RightMatrix(call).packed_count() * kFloatBytes,
          ops::Decode<ops::MatmulAttrs>(call).b_is_transposed ? 1 : 0};
}

void PackMatrices(const KernelContext& call, void* packed) {
  const Unpacked first = RightMatrix(call);
  const int64_t size = first.depth * first.columns;
  InShares(call, MatrixCount(call.input(1)), size, [&](int, Share matrices) {
    for (int64_t i = matrices.first; i < matrices.end(); ++i) {
      Unpacked matrix = first;
      matrix.data = first.data + i * size;
      Pack(matrix, static_cast<float*>(packed) + i * first.packed_count());
    }
  });
}

Status RunMatmul(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const Unpacked right = RightMatrix(call);
  const int64_t matrices = MatrixCount(call.output());
  GemmArgs first;
  first.rows = shape[shape.rank - 2];
  first.columns = right.columns;
  first.depth = right.depth;
  const Blocking blocking(
      first, matrices < 4 * int64_t{call.thread_count()} ? call.thread_count() : 1, false);
  call.ParallelFor(matrices * blocking.count(), [&](int, int64_t index) {
    const int64_t matrix = index / blocking.count();
    const int64_t right_start = ops::MatrixStart(call.input(1).shape, shape, matrix);
    GemmArgs product = first;
    product.a = {call.input(0).as<float>() + ops::MatrixStart(call.input(0).shape, shape, matrix),
                 first.depth};
    product.b = static_cast<const float*>(call.packed) +
                right_start / (right.depth * right.columns) * right.packed_count();
    product.c = {call.output().as<float>() + matrix * first.rows * first.columns, first.columns};
    Multiply(blocking.Block(product, index % blocking.count()));
  });
  return {};
}

constexpr const Operator* kLinearOperators[] = {&ops::kLinear, &ops::kFusedLinear};
constexpr const Operator* kMatmulOperators[] = {&ops::kMatmul};

}  // namespace

const FastKernel kLinear = {
    "gemm",
    kLinearOperators,
    AcceptsLinear,
    RunLinear,
    [](const KernelContext& call) { return PanelLayout(call, WeightOf(call).packed_count()); },
    [](const KernelContext& call, void* packed) {
      Pack(call, WeightOf(call), {packed, PackedType(call.input(1).type)});
    }};
const FastKernel kMatmul = {"batched gemm", kMatmulOperators, AcceptsMatmul,
                            RunMatmul,      MatmulLayout,     PackMatrices};

}  // namespace tallow::simd
