#include "bindings/firmware/update.h"

#include <cstring>

#include "runtime/executor/input_checks.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::firmware {
namespace {

// Sizes that vary are checked in each run.
bool AreAlike(const schema::Method& first, uint32_t own, const schema::Method& second,
              uint32_t other) {
  const schema::Value& a = *first.values()->Get(own);
  const schema::Value& b = *second.values()->Get(other);
  if (a.type() != b.type() || a.shape()->size() != b.shape()->size()) return false;
  for (uint32_t i = 0; i < a.shape()->size(); ++i) {
    const schema::Size& x = *first.sizes()->Get(a.shape()->Get(i));
    const schema::Size& y = *second.sizes()->Get(b.shape()->Get(i));
    const bool is_fixed = x.op() == schema::SizeOp::Constant;
    if (is_fixed != (y.op() == schema::SizeOp::Constant) ||
        (is_fixed && ConstantOf(x) != ConstantOf(y)))
      return false;
  }
  return true;
}

bool HaveOneSignature(const schema::Method& a, const schema::Method& b) {
  bool is_same = std::strcmp(a.name()->c_str(), b.name()->c_str()) == 0 &&
                 a.inputs()->size() == b.inputs()->size() &&
                 a.outputs()->size() == b.outputs()->size();
  for (uint32_t i = 0; is_same && i < a.inputs()->size(); ++i) {
    const schema::Input& x = *a.inputs()->Get(i);
    const schema::Input& y = *b.inputs()->Get(i);
    is_same =
        AreAlike(a, i, b, i) && x.mutated() == y.mutated() && (x.scale() == 0) == (y.scale() == 0);
    for (uint32_t j = 0; is_same && j < x.ranges()->size(); ++j) {
      const schema::Range& own = *x.ranges()->Get(j);
      const schema::Range& other = *y.ranges()->Get(j);
      is_same = own.min() == other.min() && own.max() == other.max() && own.step() == other.step();
    }
  }
  for (uint32_t i = 0; is_same && i < a.outputs()->size(); ++i) {
    const schema::Output& x = *a.outputs()->Get(i);
    const schema::Output& y = *b.outputs()->Get(i);
    is_same = AreAlike(a, x.value(), b, y.value()) && (x.scale() == 0) == (y.scale() == 0);
  }
  return is_same;
}

Status RehearseMethod(Instance& trial, uint32_t index, Span<Tensor> inputs) {
  const schema::Method& method = *trial.root().methods()->Get(index);
  // Only the caller knows a number that is fit to be a size.
  for (const schema::Binding* binding : *method.stages()->Get(0)->bindings()) {
    if (binding->dimension() == -1) return {};
  }
  for (uint32_t i = 0; i < method.inputs()->size(); ++i) {
    inputs[i] = {trial.arena().data(), static_cast<DType>(method.values()->Get(i)->type()), {}};
    for (const schema::Range* range : *method.inputs()->Get(i)->ranges())
      inputs[i].shape.Append(range->example());
  }
  return trial.executor()->Rehearse(index, {inputs.data(), method.inputs()->size()},
                                    trial.diagnostic());
}

Status TryOut(const Instance& old, Instance& trial, Bytes file, Span<Tensor> inputs) {
  TALLOW_TRY(trial.Start(file, old.registry(), old.arena(), 0));
  const auto& own = *old.root().methods();
  const auto& others = *trial.root().methods();
  for (uint32_t i = 0; i < own.size(); ++i) {
    if (own.size() != others.size() || !HaveOneSignature(*own.Get(i), *others.Get(i))) {
      return TALLOW_FAIL(
          trial.diagnostic(), kInputShape,
          "the new model's methods, inputs or outputs differ from the firmware's"  //
          TALLOW_CAUSE("it is another model, or was compiled with other options")
              TALLOW_FIX("compile it as the first was, or build the firmware again"));
    }
    TALLOW_TRY(RehearseMethod(trial, i, inputs));
  }
  return {};
}

}  // namespace

Status Update(Instance& instance, Span<uint8_t> memory, Bytes file, Span<Tensor> inputs) {
  Diagnostic& diagnostic = instance.diagnostic();
  if (instance.executor() == nullptr)
    return TALLOW_FAIL(diagnostic, kBadCall, "init has not succeeded");
  const Span<uint8_t> arena = instance.arena();
  if (file.data() == nullptr || reinterpret_cast<uintptr_t>(file.data()) % 8 != 0 ||
      Overlap(file.data(), file.size(), arena.data(), arena.size()))
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "the file is null, not aligned to 8 bytes, or in the arena");
  const size_t gap = -reinterpret_cast<uintptr_t>(arena.data()) % kDataAlignment;
  if (arena.size() < gap + memory.size())
    return TALLOW_FAIL(diagnostic, kOutOfMemory, "the arena has no room to try a model in");
  Instance& trial = *Instance::MakeIn({arena.data() + gap, memory.size()});
  if (const Status status = TryOut(instance, trial, file, inputs); !status.ok()) {
    diagnostic = trial.diagnostic();
    return status;
  }
  const Registry registry = instance.registry();
  return Instance::MakeIn(memory)->Start(file, registry, arena, 0);
}

Levels LevelsOf(const Instance* instance, uint32_t method, bool is_output, uint32_t index) {
  if (instance == nullptr || instance->executor() == nullptr) return {};
  const auto levels = [&](const auto* ports) {
    return Levels{ports->Get(index)->scale(), ports->Get(index)->zero_point()};
  };
  const schema::Method& own = *instance->root().methods()->Get(method);
  return is_output ? levels(own.outputs()) : levels(own.inputs());
}

}  // namespace tallow::firmware
