#include "runtime/executor/fast_kernel.h"

#include "runtime/core/memory.h"

namespace tallow {
namespace {

Status Skip(const Call& /*call*/) { return {}; }

uint64_t PackedScratch(const Call& call) {
  return RoundUp(call.fast->layout(call).bytes, kDataAlignment);
}

// The packed operand comes first in the scratch, and the kernel gets the rest.
Status PackAndRun(const Call& call) {
  Frame frame = *call.frame;
  Call packed = call;
  packed.frame = &frame;
  packed.packed = frame.scratch;
  frame.scratch = call.scratch<uint8_t>() + PackedScratch(call);
  call.fast->pack(packed, call.frame->scratch);
  return call.fast->run(packed);
}

bool PacksConstants(const PackedStore* store, const PackedLayout& layout, const Call& call) {
  for (size_t i = layout.operands; i > 0; --i) {
    if (store == nullptr || !store->IsConstant(call.input(i).data)) return false;
  }
  return true;
}

Status PackOnce(PackedStore& store, const PackedLayout& layout, Call& call) {
  PackingKey key = {call.fast->name, call.input(1), nullptr, {layout.variant}};
  for (size_t i = 1; i < layout.operands; ++i) {
    const Tensor& further = call.input(1 + i);
    key.ints[3 * i - 2] = further.as<uint8_t>() - key.weight.as<uint8_t>();
    key.ints[3 * i - 1] = further.count();
    key.ints[3 * i] = further.shape[0];
  }
  call.packed = store.Find(key);
  if (call.packed != nullptr) return {};
  void* memory = store.Reserve(layout.bytes);
  if (memory == nullptr) {
    return TALLOW_FAIL(call.diagnostic(), kOutOfMemory, "cannot allocate {} bytes for weights",
                       layout.bytes);
  }
  call.fast->pack(call, memory);
  call.packed = store.Insert(key, memory);
  return {};
}

}  // namespace

Status ChooseKernel(Span<const FastKernel* const> kernels, PackedStore* store, Call& call,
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
  if (call.fast->pack == nullptr) return {};
  const PackedLayout layout = call.fast->layout(call);
  if (PacksConstants(store, layout, call)) return PackOnce(*store, layout, call);
  call.ReserveScratch(PackedScratch(call) + call.frame->scratch_bytes);
  *run = PackAndRun;
  return {};
}

}  // namespace tallow
