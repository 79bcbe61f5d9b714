#include "runtime/executor/executor.h"

#include <cstring>

namespace tallow {

Status Executor::Create(const Program& program, Allocator& allocator,
                        const ExecutorOptions& options, Diagnostic& diagnostic,
                        Owned<Executor>* executor) {
  Owned<Executor> created;
  TALLOW_TRY(New<Executor>(allocator, diagnostic, &created, Key(), program, allocator, options));
  Resources& resources = created->resources_;
  const schema::Program& root = program.root();

  TALLOW_TRY(resources.states.Reset(allocator, root.states()->size(), diagnostic));
  for (uint32_t i = 0; i < resources.states.size(); ++i) {
    const uint64_t bytes = root.states()->Get(i)->bytes() + kTensorPadding;
    TALLOW_TRY(resources.states[i].ResetUnwritten(allocator, bytes, diagnostic));
    created->InitializeState(i);
  }

  TALLOW_TRY(created->ChooseBodies(options.body, diagnostic));
  *executor = std::move(created);
  return {};
}

Status Executor::ChooseBodies(const char* name, Diagnostic& diagnostic) {
  const schema::Program& root = resources_.program.root();
  Status status;
  if (!kIsFirmware) {
    plans_.Clear();  // before the sessions that they use
    resources_.arena.Clear();
    status = resources_.sessions.Reset(resources_.allocator, root.backends()->size(), diagnostic);
  }
  if (status.ok()) status = plans_.Reset(resources_.allocator, root.methods()->size(), diagnostic);
  for (uint32_t i = 0; i < plans_.size() && status.ok(); ++i)
    status = ChooseBody(i, name, diagnostic);
  if (!kIsFirmware && !status.ok()) {
    plans_.Clear();
    resources_.sessions.Clear();
  }
  return status;
}

GpuSession* Executor::gpu() const {
  for (const Owned<BackendSession>& session : resources_.sessions) {
    if (session != nullptr && session->gpu() != nullptr) return session->gpu();
  }
  return nullptr;
}

Status Executor::ChooseBody(uint32_t method, const char* name, Diagnostic& diagnostic) {
  if (kIsFirmware) return plans_[method].Initialize(resources_, method, diagnostic);
  const Program& program = resources_.program;
  Status status;
  const bool has_ended =
      program.file().OfferBodies(method, program.registry().cpu, name, [&](const Body& body) {
        if (!program.IsLinked(body.id) || (name == nullptr && program.UsesGpu(body))) return false;
        status = plans_[method].Initialize(resources_, body.id, diagnostic);
        return !IsUnavailable(status);
      });
  if (has_ended || !status.ok()) return status;
  if (name == nullptr) name = kBaseBody;
  status = TALLOW_FAIL(
      diagnostic, kBadCall,
      "the model has no body '{}' that can run here"  //
      TALLOW_CAUSE("TALLOW_BODY asks for one that the file lacks, or whose delegate is missing")
          TALLOW_FIX("unset it, or choose from:"),
      name);
  program.file().OfferBodies(method, [&](const Body& body) {
    if (program.IsLinked(body.id)) diagnostic.Append(" {}", body.name);
    return false;
  });
  return status;
}

Status Executor::Run(uint32_t method, Span<const Tensor> inputs, Diagnostic& diagnostic) {
  if (method >= plans_.size()) {
    return TALLOW_FAIL(diagnostic, kBadCall, "the model has no method number {}", method);
  }
  resources_.own_cancelled.store(false, std::memory_order_relaxed);
  const Status status = plans_[method].Run(inputs, diagnostic);
  // What it took for these inputs could leave too little for smaller ones.
  if (!kIsFirmware && status.error() == Error::kOutOfMemory) Trim();
  return status;
}

void Executor::Trim() {
  resources_.arena.Clear();
  for (Plan& plan : plans_) plan.Release();
}

void Executor::InitializeState(uint32_t index) {
  const int64_t initial = resources_.program.root().states()->Get(index)->initial();
  const Span<uint8_t> own = state(index);
  std::memset(own.end(), 0, kTensorPadding);
  if (initial != -1) {
    std::memcpy(own.data(), resources_.program.Find(initial, own.size()), own.size());
  } else if (!kIsFirmware && resources_.options.zero != nullptr) {
    resources_.options.zero(own);
  } else {
    std::memset(own.data(), 0, own.size());
  }
}

void Executor::Reset() {
  for (uint32_t i = 0; i < resources_.states.size(); ++i) {
    if (!resources_.program.root().states()->Get(i)->is_replaceable()) InitializeState(i);
  }
  Seed(seed_);
}

void Executor::Seed(uint64_t seed) {
  seed_ = seed;
  const uint64_t counter = seed * kSeedFactor;
  for (uint32_t i = 0; i < resources_.states.size(); ++i) {
    const schema::State& state = *resources_.program.root().states()->Get(i);
    if (state.bytes() == sizeof(counter) && std::strcmp(state.name()->c_str(), kRandomState) == 0)
      std::memcpy(resources_.states[i].data(), &counter, sizeof(counter));
  }
}

}  // namespace tallow
