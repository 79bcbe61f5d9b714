#include "kernels/portable/convolution_stack.h"

#include "kernels/portable/shapes.h"

namespace tallow::ops {
namespace {

Status CheckStack(const KernelContext& call) {
  const size_t count = CountRecords<StackedLayer<>>(call);
  TALLOW_REQUIRE(call, HasWholeRecords<StackedLayer<>>(call) && HaveLayerTypes(call, count));
  TALLOW_REQUIRE(call, (call.input_count() - 1) / 2 == count);
  for (size_t i = 0; i <= count; ++i) TALLOW_REQUIRE(call, call.input(i).rank() == 4);
  StackLayers layers(call);
  uint64_t scratch = 0;
  for (int i = 0; i < layers.count(); ++i) {
    TALLOW_REQUIRE(call, IsValidShape(layers.result(i).shape, DType::kFloat32));
    TALLOW_TRY(CheckCall(kFusedConvolution, layers[i]));
    if (i > 0) scratch += layers[i].input(0).bytes();
  }
  call.ReserveScratch(scratch);
  return call.ExpectOutput(DType::kFloat32, layers.result(layers.count() - 1).shape);
}

double StackCost(const KernelContext& call) {
  const StackLayers layers(call);
  double sum = 0;
  for (int i = 0; i < layers.count(); ++i) sum += CostPerOutput(layers[i]);
  return sum;
}

Status RunStack(const KernelContext& call) {
  StackLayers layers(call);
  auto* scratch = call.scratch<float>();
  for (int i = 0; i < layers.count(); ++i) {
    if (i + 1 < layers.count()) {
      layers.result(i).data = scratch;
      scratch += layers.result(i).count();
    }
    if (HasWork(layers[i])) TALLOW_TRY(kFusedConvolution.run(layers[i]));
  }
  return {};
}

}  // namespace

StackLayers::StackLayers(const KernelContext& call)
    : count_(CountRecords<StackedLayer<>>(call)), frame_(*call.frame) {
  constexpr Counter kRecord = kRecordLength<StackedLayer<>>;
  constexpr Counter kOwn = Counter::Of<LayerAttrs<>>(kHasWindow | kIsFused, false);
  const auto count = static_cast<uint32_t>(count_);
  frame_.tensors = tensors_;
  tensors_[0] = call.input(0);
  for (size_t i = 1; i < call.input_count(); ++i) tensors_[count + i] = call.input(i);
  for (uint32_t i = 0; i < count; ++i) {
    const auto record = DecodeRecord<StackedLayer<>>(call, i);
    const bool is_last = i + 1 == count;
    tensors_[1 + i] = {
        is_last ? call.output().data : nullptr,
        DType::kFloat32,
        {call.input(0).shape[0], record.height, record.width, call.input(1 + i).shape[0]}};
    const uint32_t ids[] = {1 + i, i, 1 + count + i, 1 + 2 * count + i, 1 + 3 * count};
    std::copy_n(ids, 5, ids_[i]);
    const bool has_residual = is_last && call.input_count() % 2 == 0;
    calls_[i] = {&frame_,
                 {ids_[i] + 1, has_residual ? kResidual + 1 : kResidual},
                 {ids_[i], 1},
                 {call.int_ids.data() + size_t{i} * kRecord.ints, kOwn.ints},
                 {call.floats.data() + size_t{i} * kRecord.floats, kOwn.floats},
                 &kFusedConvolution};
  }
}

// Inputs: tensor, the weights, the biases, optional residual of the last layer.
const Operator kConvolutionStack =
    Define<StackedLayer<>>("convolution_stack", SetOf(DType::kFloat32),
                           {{5, 2 + 2 * StackLayers::kMost}, 1, {2, StackLayers::kMost}},
                           CheckStack, RunStack, kIsFused | kTakesHalfWeights, StackCost);

}  // namespace tallow::ops
