#include "runtime/executor/fast_kernel.h"

#include <iterator>

#include "runtime/core/half.h"
#include "runtime/core/memory.h"

namespace tallow {
namespace {

Status Skip(const KernelContext& /*call*/) { return {}; }

bool IsWidened(const PackedLayout& layout, const KernelContext& call, size_t input) {
  return input <= layout.operands && !layout.reads_halves && IsHalf(call.input(input).type);
}

uint64_t WidenedBytes(const PackedLayout& layout, const KernelContext& call) {
  uint64_t bytes = 0;
  for (size_t i = 1; i <= layout.operands; ++i) {
    if (IsWidened(layout, call, i)) bytes += call.input(i).count() * sizeof(float);
  }
  return bytes;
}

void Pack(const PackedLayout& layout, const KernelContext& call, float* widened, void* packed) {
  if (WidenedBytes(layout, call) == 0) return call.fast->pack(call, packed);
  // No operator with weights has more operands.
  static constexpr uint32_t kIds[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  const size_t inputs = call.input_count();
  Tensor tensors[std::size(kIds)];
  for (size_t i = 0; i < inputs + call.output_count(); ++i) {
    tensors[i] = i < inputs ? call.input(i) : call.output(i - inputs);
    if (i == 0 || !IsWidened(layout, call, i)) continue;
    Widen(tensors[i], 0, tensors[i].count(), widened);
    tensors[i] = {widened, DType::kFloat32, tensors[i].shape};
    widened += tensors[i].count();
  }
  Frame frame = *call.frame;
  frame.tensors = tensors;
  KernelContext wide = call;
  wide.frame = &frame;
  wide.input_ids = {kIds, inputs};
  wide.output_ids = {kIds + inputs, call.output_count()};
  call.fast->pack(wide, packed);
}

// The packed operand comes first in the scratch. The rest serves the packing, and then the kernel.
Status PackAndRun(const KernelContext& call) {
  const PackedLayout layout = call.fast->layout(call);
  Frame frame = *call.frame;
  KernelContext packed = call;
  packed.frame = &frame;
  packed.packed = frame.scratch;
  frame.scratch = call.scratch<uint8_t>() + RoundUp(layout.bytes, kDataAlignment);
  Pack(layout, packed, packed.scratch<float>(), call.frame->scratch);
  return call.fast->run(packed);
}

bool PacksConstants(const PackedStore* store, const PackedLayout& layout,
                    const KernelContext& call) {
  for (size_t i = layout.operands; i > 0; --i) {
    if (store == nullptr || !store->IsConstant(call.input(i).data)) return false;
  }
  return true;
}

Status PackOnce(PackedStore& store, const PackedLayout& layout, KernelContext& call) {
  PackingKey key = {call.fast->name, call.input(1), nullptr, {layout.variant}, layout.bytes};
  for (size_t i = 1; i < layout.operands; ++i) {
    const Tensor& further = call.input(1 + i);
    key.ints[3 * i - 2] = further.as<uint8_t>() - key.weight.as<uint8_t>();
    key.ints[3 * i - 1] = further.count();
    key.ints[3 * i] = further.shape[0];
  }
  call.packed = store.Find(key);
  if (call.packed != nullptr) return {};
  void* memory = store.Reserve(layout.bytes, call.frame->budget);
  void* widened = store.Reserve(WidenedBytes(layout, call), call.frame->budget);
  if (memory != nullptr && widened != nullptr)
    Pack(layout, call, static_cast<float*>(widened), memory);
  store.Discard(widened);
  if (memory == nullptr || widened == nullptr) {
    store.Discard(memory);
    return TALLOW_FAIL(call.diagnostic(), kOutOfMemory, "cannot allocate {} bytes for weights",
                       layout.bytes);
  }
  call.packed = store.Insert(key, memory);
  return {};
}

}  // namespace

Status ChooseKernel(Span<const FastKernel* const> kernels, PackedStore* store, KernelContext& call,
                    KernelFunction* run) {
  call.fast = nullptr;
  call.packed = nullptr;
  *run = HasWork(call) ? call.op->run : Skip;
  if (*run == Skip) return {};
  const uint64_t portable_scratch = std::exchange(call.frame->scratch_bytes, 0);
  const auto* found = std::find_if(kernels.begin(), kernels.end(), [&](const FastKernel* kernel) {
    return kernel->Serves(*call.op) && Contains(kernel->types, call.output().type) &&
           kernel->accepts(call);
  });
  if (found == kernels.end()) {
    call.ReserveScratch(portable_scratch);
    return {};
  }
  call.fast = *found;
  *run = call.fast->run;
  if (kIsFirmware || call.fast->pack == nullptr) return {};
  const PackedLayout layout = call.fast->layout(call);
  if (PacksConstants(store, layout, call)) return PackOnce(*store, layout, call);
  call.ReserveScratch(WidenedBytes(layout, call));
  call.ReserveScratch(RoundUp(layout.bytes, kDataAlignment) + call.frame->scratch_bytes);
  *run = PackAndRun;
  return {};
}

}  // namespace tallow
