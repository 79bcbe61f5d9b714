#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"

namespace tallow::vulkan {
namespace {

// As in shaders/reduce.comp.
enum Reduction : uint8_t { kSum, kProduct, kMax, kMin, kArgMax, kArgMin };

Reduction ReductionOf(const KernelContext& call) {
  const Operator* op = call.op;
  return op == &ops::kProduct  ? kProduct
         : op == &ops::kMax    ? kMax
         : op == &ops::kMin    ? kMin
         : op == &ops::kArgMax ? kArgMax
         : op == &ops::kArgMin ? kArgMin
                               : kSum;
}

ops::Lanes LanesOf(const KernelContext& call) {
  return call.op->Has(kReducesAxes) ? ops::ReducedLanes(call)
                                    : ops::Lanes(call.input(0).shape, ops::AxisOf(call));
}

// Floats hold the narrower types exactly.
bool IsSerial(const KernelContext& call) {
  const DType type = call.input(0).type;
  return call.op == &ops::kCumSum || (!IsFloat(type) && ElementBytes(type) >= 4);
}

void ProbeReduction(const KernelContext& real, Probe& probe) {
  const DType type = real.input(0).type;
  // Half of all lanes of bools are alike throughout.
  const int64_t length = type == DType::kBool ? 2 : 61;
  probe.ints = {1, 2};
  probe.ints.resize(real.int_count());
  if (IsFloat(type)) {
    probe.AddInput(type, {3, length, 5}, ReductionOf(real) == kProduct ? 0.8 : -2, 1.2);
  } else {
    probe.AddInput(type, {3, length, 5}, type == DType::kBool ? 0 : 1,
                   type == DType::kBool ? 1 : 250);
  }
  probe.SetResult(real.output().type, {3, real.op == &ops::kCumSum ? length : 1, 5});
}

void RunSerially(Lowering& l, const ops::Lanes& lanes) {
  const Lowering::Tried tried(l, ProbeReduction);
  const bool scans = l.call().op == &ops::kCumSum;
  l.Split({lanes.inner, lanes.outer}, [&](const Box& box) {
    const auto reach = [&](const Ref& ref, int64_t length) {
      return Reach{ref, box.first[1] * length * lanes.inner + box.first[0],
                   length > 0 ? (box.end[1] * length - 1) * lanes.inner + box.end[0] : 0};
    };
    Launch launch = {"serial", Words().Add(ReductionOf(l.call()), scans)};
    launch.params.Add(box.first[0], box.first[1], box.size(0), box.size(1), lanes.inner,
                      lanes.length);
    launch.operands[0] = reach(l.Input(0), lanes.length);
    launch.operands[kResultSlot] = reach(l.Result(), scans ? lanes.length : 1);
    launch.groups = CeilDivide(box.Count(), kThreads);
    return launch;
  });
}

// A long lane takes several passes, which keeps the sums short and the device busy.
void RunInPasses(Lowering& l, ops::Lanes lanes) {
  constexpr int64_t kTermsPerThread = 64;
  const Reduction reduction = ReductionOf(l.call());
  const auto divisor = static_cast<double>(l.call().op == &ops::kMean ? lanes.length : 1);
  Ref input = l.Input(0);
  for (bool is_last = false; !is_last;) {
    const Lowering::Tried tried(l, ProbeReduction);
    const int neighbours = l.Choose(PowerOf2(lanes.inner, 1, 32));
    const int team = l.Choose(PowerOf2(lanes.length / 4, 1, kThreads / neighbours));
    const int64_t most_terms =
        l.capabilities().binding_bytes / 2 / (lanes.inner * SizeOf(input.type));
    const int64_t chunk = reduction >= kArgMax
                              ? lanes.length
                              : std::clamp<int64_t>(most_terms, 2, team * kTermsPerThread);
    const int64_t chunks = std::max<int64_t>(CeilDivide(lanes.length, chunk), 1);
    is_last = chunks == 1;
    const Ref result = is_last ? l.Result() : l.Temporary(input.type, lanes.count() * chunks);
    l.Split({lanes.inner, chunks, lanes.outer}, [&](const Box& box) {
      const auto reach = [&](const Ref& ref, int64_t length, int64_t each) {
        const int64_t last = std::min(box.end[1] * each, length) - 1;
        return Reach{ref,
                     (box.first[2] * length + box.first[1] * each) * lanes.inner + box.first[0],
                     length > 0 ? (box.last(2) * length + last) * lanes.inner + box.end[0] : 0};
      };
      Launch launch = {l.ForTeams("reduce"), Words().Add(reduction, neighbours, team)};
      launch.params.Add(box.first[0], box.first[1], box.first[2], lanes.inner, box.size(0),
                        box.size(1), box.size(2), lanes.length, chunk, chunks,
                        is_last ? divisor : 1);
      launch.operands[0] = reach(input, lanes.length, chunk);
      launch.operands[kResultSlot] = reach(result, chunks, 1);
      launch.groups = CeilDivide(box.Count(), kThreads / team);
      return launch;
    });
    input = result;
    lanes.length = chunks;
  }
}

}  // namespace

const char* WhyNotReduction(const KernelContext& call) {
  constexpr int64_t kLongestForOneThread = 1 << 16;
  const DType type = call.input(0).type;
  if (type == DType::kFloat64) return "the GPU does not compute in float64";
  if (ReductionOf(call) >= kArgMax && type != DType::kFloat32)
    return "the GPU has it only for floats";
  if (IsSerial(call) && LanesOf(call).length > kLongestForOneThread)
    return "one thread of the GPU would walk over 65,536 elements";
  return nullptr;
}

void LowerReduction(Lowering& l) {
  IsSerial(l.call()) ? RunSerially(l, LanesOf(l.call())) : RunInPasses(l, LanesOf(l.call()));
}

}  // namespace tallow::vulkan
