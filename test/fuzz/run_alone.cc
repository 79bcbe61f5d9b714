#include <cstring>

#include "runtime/core/budget.h"
#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/size_arithmetic.h"
#include "runtime/platform/packed_weights.h"
#include "test/fuzz/fuzzers.h"
#include "test/test_model.h"

namespace tallow::fuzz {
namespace {

using schema::InstructionKind;
using test::Turns;

constexpr size_t kMostTensorBytes = 1 << 18;
constexpr uint64_t kMemoryLimit = 32 << 20;

std::vector<int64_t> SizesOf(const schema::Method& method) {
  std::vector<int64_t> sizes(method.sizes()->size(), 3);
  for (const schema::Binding* binding : *method.stages()->Get(0)->bindings()) {
    if (binding->dimension() < 0) continue;
    sizes[binding->symbol()] =
        method.inputs()->Get(binding->value())->ranges()->Get(binding->dimension())->example();
  }
  for (uint32_t i = 0; i < sizes.size(); ++i) EvaluateSize(method, i, sizes.data());
  return sizes;
}

class Alone {
 public:
  Alone(const Program& program, const schema::Method& method,
        const schema::Instruction& instruction, const std::vector<int64_t>& sizes, Turns& pool,
        uint32_t variant)
      : program_(program), instruction_(instruction), pool_(pool) {
    budget_.set_limit(kMemoryLimit);
    for (const auto* list : {instruction.inputs(), instruction.outputs()}) {
      for (const uint32_t id : View(list)) {
        is_possible_ =
            is_possible_ && ids_.size() < 64 && Add(*method.values()->Get(id), sizes, variant);
      }
    }
    if (!is_possible_) return;
    const size_t inputs = View(instruction.inputs()).size();
    frame_ = {tensors_.data(), sizes.data(), &diagnostic_, variant % 2 == 0 ? nullptr : &pool};
    frame_.budget = &budget_;
    call_ = {&frame_,
             {ids_.data(), inputs},
             {ids_.data() + inputs, ids_.size() - inputs},
             View(instruction.ints()),
             View(instruction.floats())};
  }

  void RunKernel(Span<const FastKernel* const> kernels) {
    if (!is_possible_) return;
    call_.op = &program_.op(instruction_.target());
    frame_.scratch_bytes = 0;
    KernelFunction run = nullptr;
    if (CheckCall(*call_.op, call_).ok() && ChooseKernel(kernels, nullptr, call_, &run).ok())
      Run(run);
  }

  void RunBlob() {
    const schema::Blob& blob = *program_.root().blobs()->Get(instruction_.target());
    Owned<BackendSession> session;
    Owned<DelegateCall> delegate;
    if (is_possible_ &&
        program_.store(blob.backend()).OpenSession(budget_, nullptr, diagnostic_, &session).ok() &&
        session->Instantiate(View(blob.data()), diagnostic_, &delegate).ok() &&
        delegate->Prepare(call_).ok())
      Run([&](const KernelContext& call) { return delegate->Run(call); });
  }

 private:
  bool Add(const schema::Value& value, const std::vector<int64_t>& sizes, uint32_t variant) {
    Tensor tensor = {nullptr, static_cast<DType>(value.type()), {}};
    for (const uint32_t size : *value.shape()) tensor.shape.Append(sizes[size]);
    if (!IsValidShape(tensor.shape, tensor.type) || tensor.bytes() > kMostTensorBytes) return false;
    // Only XNNPACK may read the padding.
    const size_t padding = instruction_.kind() == InstructionKind::Delegate ? kTensorPadding : 0;
    tensor.data = memory_.emplace_back(new uint8_t[tensor.bytes() + padding]).get();
    Fill(tensor, variant);
    ids_.push_back(static_cast<uint32_t>(tensors_.size()));
    tensors_.push_back(tensor);
    return true;
  }

  template <typename Function>
  void Run(const Function& run) {
    if (frame_.scratch_bytes > kMemoryLimit) return;
    const Owned<uint8_t> scratch(static_cast<uint8_t*>(Heap().Allocate(frame_.scratch_bytes)),
                                 {&Heap()});
    frame_.scratch = scratch.get();
    frame_.cancelled = &pool_.cancelled;
    static_cast<void>(run(call_));
    frame_.cancelled = nullptr;
  }

  const Program& program_;
  const schema::Instruction& instruction_;
  Turns& pool_;
  bool is_possible_ = true;
  Budget budget_{Heap()};
  Diagnostic diagnostic_;
  std::vector<std::unique_ptr<uint8_t[]>> memory_;
  std::vector<Tensor> tensors_;
  std::vector<uint32_t> ids_;
  Frame frame_;
  KernelContext call_;
};

void RunEach(Bytes file, InstructionKind kind, const Registry& registry) {
  Diagnostic diagnostic;
  Owned<PackedWeights> store;
  Owned<Program> program;
  if (!Program::Load(file, registry, Heap(), diagnostic, &program).ok() ||
      !New<PackedWeights>(Heap(), diagnostic, &store,
                          program->file().container().sections[schema::kWeightSection], nullptr)
           .ok())
    return;
  program->set_packed_store(store.get());
  Turns pool(3);
  const Deadline deadline([&] { pool.cancelled = true; });
  const auto variant = static_cast<uint32_t>(QuickChecksum(file) % 6);
  for (uint32_t id = 0; id < program->file().body_count(); ++id) {
    if (!program->IsLinked(id)) continue;
    const schema::Method* method = program->file().body(id).code;
    const std::vector<int64_t> sizes = SizesOf(*method);
    for (const schema::Instruction* instruction : *method->instructions()) {
      if (instruction->kind() != kind || pool.cancelled) continue;
      Alone alone(*program, *method, *instruction, sizes, pool, variant);
      if (kind == InstructionKind::Delegate) {
        alone.RunBlob();
      } else {
        alone.RunKernel(program->registry().fast_kernels);
        alone.RunKernel({});
      }
    }
  }
}

}  // namespace

void RunKernels(Bytes file) { RunEach(file, InstructionKind::Kernel, test::FullRegistry()); }
void RunBlobs(Bytes file) { RunEach(file, InstructionKind::Delegate, test::FullRegistry()); }

void LowerVulkanBlobs(Bytes file) {
  static constexpr const Backend* kBackends[] = {&kLoweringBackend};
  Registry registry = test::FullRegistry();
  registry.backends = kBackends;
  RunEach(file, InstructionKind::Delegate, registry);
}

}  // namespace tallow::fuzz
