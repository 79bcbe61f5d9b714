// The portable kernels say which strided copies an operator is made of, and these become loops.
#include "compiler/ir/failure.h"
#include "kernels/portable/movement.h"
#include "tools/bundle/direct/loops.h"

namespace tallow::bundle {
namespace {

using compiler::Text;

Nest Copy(const Shape& shape, Walk to, Walk from) {
  constexpr int64_t kFewestBytes = 32;
  const int width = ElementBytes(to.operand.type);
  return {{shape.begin(), shape.end()}, {std::move(to), std::move(from)}, [=](const Run& run) {
            return run.IsContiguous() && run.count * width >= kFewestBytes
                       ? Text("CopyBytes(p0, p1, ", run.count * width, ");")
                       : run.Each(Text(run.At(0), " = ", run.At(1), ";"));
          }};
}

// In the narrower type, for which both are aligned.
Nest CopyAll(Operand to, Operand from) {
  const Tensor narrow = ElementBytes(to.type) < ElementBytes(from.type) ? to : from;
  to.type = from.type = narrow.type;
  to.shape = from.shape = narrow.shape;
  return Copy(to.shape, Walk::Over(to, to.shape), Walk::Over(from, to.shape));
}

// Gives the operands addresses, which nothing reads, and knows them again by those.
struct Recorder : Frame {
  Walk Find(const ops::Strided& strided, int rank) const {
    const int64_t at = strided.data - memory.get();
    const auto& [start, operand] = *std::prev(operands.upper_bound(at));
    return {operand, {strided.strides, strided.strides + rank}, at - start};
  }

  std::unique_ptr<uint8_t[]> memory;
  std::map<int64_t, Operand> operands;
  std::vector<Nest> nests;
};

void Record(const KernelContext& call, const Shape& shape, const ops::Strided& to,
            const ops::Strided& from) {
  auto& recorder = static_cast<Recorder&>(*call.frame);
  if (shape.Count() == 0) return;
  recorder.nests.push_back(
      Copy(shape, recorder.Find(to, shape.rank), recorder.Find(from, shape.rank)));
}

}  // namespace

bool LowerCopies(Lowering& lowering, const Call& call) {
  if (call.op == &ops::kCopy || call.op == &ops::kReshape || call.op == &ops::kBitcast) {
    AddLoops(lowering, call, {CopyAll(call.output(), call.input(0))});
    return true;
  }
#define TALLOW_ADDRESS(name) &ops::k##name,
  const std::set<const Operator*> copying = {TALLOW_COPYING_OPS(TALLOW_ADDRESS)};
#undef TALLOW_ADDRESS
  if (copying.count(call.op) == 0) return false;
  PortableCall portable(call);
  Recorder recorder = {portable.frame, nullptr, {}, {}};
  int64_t end = 0;
  for (const std::vector<Operand>* operands : {&call.inputs, &call.outputs}) {
    for (const Operand& operand : *operands) {
      recorder.operands[end] = operand;
      end += static_cast<int64_t>(operand.bytes()) + 1;
    }
  }
  recorder.memory.reset(new uint8_t[end]);
  auto tensor = portable.tensors.begin();
  for (const auto& [start, operand] : recorder.operands)
    (tensor++)->data = recorder.memory.get() + start;
  if (call.op == &ops::kSliceScatter) {
    portable.tensors[0].data = portable.tensors.back().data;
    if (call.input(0).storage != call.output().storage ||
        call.input(0).offset != call.output().offset)
      recorder.nests.push_back(CopyAll(call.output(), call.input(0)));
  }
  portable.context.frame = &recorder;
  ops::RunCopies(portable.context, Record);
  if (!recorder.nests.empty()) AddLoops(lowering, call, std::move(recorder.nests));
  return true;
}

}  // namespace tallow::bundle
