#include "compiler/quantize/trial.h"

#include "compiler/ir/failure.h"
#include "kernels/cpu/fast_kernels.h"
#include "runtime/platform/heap.h"

namespace tallow::compiler {

Trial::Trial(Module& module)
    : module_(module),
      schedules_(Emit(module, Order::kSourceOrder, false, sections_)),
      file_(Assemble(sections_)) {
  operators_.assign(ops::All().begin(), ops::All().end());
  operators_.insert(operators_.end(), module.custom_operators.begin(),
                    module.custom_operators.end());
  ThrowIfFails([&](Diagnostic& diagnostic) {
    TALLOW_TRY(
        Program::Load(file_, {operators_, simd::kFastKernels}, Heap(), diagnostic, &program_));
    program_->set_packed_store(
        &packed_.emplace(program_->file().container().sections[schema::kWeightSection], nullptr));
    TALLOW_TRY(threads_.Start(0, diagnostic));
    return Executor::Create(*program_, Heap(), {&threads_}, diagnostic, &executor_);
  });
  executor_->Observe(this);
}

const Value* Trial::RootOf(const Value* value) const {
  for (const Schedule& schedule : schedules_) value = schedule.RootOf(const_cast<Value*>(value));
  return value;
}

void Trial::Run(const Sample& sample) {
  const bool carries_on =
      last_ != nullptr && last_ + 1 == &sample && last_->stream == sample.stream;
  last_ = &sample;
  method_ = sample.method;
  if (!carries_on) executor_->Reset();
  Diagnostic diagnostic;
  Status status = Attempt(sample, diagnostic);
  if (carries_on && status.error() == Error::kBadData) {
    // A cache may be full, and an app would then begin anew too.
    executor_->Reset();
    status = Attempt(sample, diagnostic);
  }
  if (status.ok()) return;
  throw Failure(status.error(), Text("the model cannot run calibration sample ", sample.number,
                                     ": ", diagnostic.text()));
}

Status Trial::Attempt(const Sample& sample, Diagnostic& diagnostic) {
  input_copies_.clear();
  std::vector<Tensor> inputs;
  for (const NumpyArray& array : sample.inputs) {
    Tensor& input = inputs.emplace_back(array.tensor);
    input.data = input_copies_.emplace_back(array.Copy()).data();
    if (watch) watch(module_.methods[method_].graph.inputs[inputs.size() - 1], input);
  }
  return executor_->Run(method_, inputs, diagnostic);
}

void Trial::InstructionEnded(uint32_t instruction, const KernelContext& call) {
  for (size_t i = 0; watch && i < call.output_count(); ++i)
    watch(schedules_[method_].steps[instruction].outputs[i], call.output(i));
}

}  // namespace tallow::compiler
