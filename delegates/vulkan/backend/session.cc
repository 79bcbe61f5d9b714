#include "delegates/vulkan/backend/session.h"

#include "delegates/vulkan/backend/call.h"
#include "delegates/vulkan/backend/self_check.h"
#include "runtime/core/budget.h"

namespace tallow::vulkan {

Session::Session(const Weights& weights, Allocator& allocator, std::shared_ptr<Constants> constants)
    : weights_(weights),
      allocator_(allocator),
      constants_(std::move(constants)),
      stream_(device()) {
  constants_->gpu()->LoadCache(cache_folder());
}

Session::~Session() {
  if (budget_ != nullptr) budget_->Refund(lasting_bytes_ + working_bytes_);
}

const char* Session::cache_folder() const {
  return weights_.packed_store() != nullptr ? weights_.packed_store()->cache_folder() : nullptr;
}

Status Session::Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) {
  return Attempt(diagnostic,
                 [&] { *call = MakeOwned<Call>(allocator_, *this, blob, weights_, allocator_); });
}

Health Session::health() const { return device().is_lost() ? Health::kLost : health_; }

Status Session::Attempt(Diagnostic& diagnostic, FunctionRef<void()> work) {
  if (health_ == Health::kUnfit) health_ = Health::kSound;
  return vulkan::Attempt(diagnostic, &health_, [&] {
    if (Adapter::IsInherited()) {
      const bool has_state = std::any_of(states_.begin(), states_.end(), [](const State& state) {
        return state.newest == State::kOnDevice;
      });
      Throw(
          Error::kDelegateFailed, has_state ? Health::kLost : Health::kUnfit,
          "the GPU is out of reach" TALLOW_CAUSE(
              "this process was forked from the one that opened it")
              TALLOW_FIX("fork before any model runs on the GPU, or start the process with spawn"));
    }
    device().CheckNotLost();
    work();
  });
}

Status Session::KeepState(const char* name, Span<uint8_t> memory, Diagnostic& diagnostic) {
  return Attempt(diagnostic, [&] {
    if (memory.empty()) return;
    states_.push_back({name, memory});
    states_by_address_[memory.data()] = static_cast<int>(states_.size() - 1);
  });
}

Session::State* Session::Find(Span<uint8_t> memory) {
  const auto found = states_by_address_.find(memory.data());
  return found != states_by_address_.end() ? &states_[found->second] : nullptr;
}

Status Session::FetchState(Span<uint8_t> memory, Diagnostic& diagnostic) {
  State* state = Find(memory);
  if (state == nullptr || state->newest != State::kOnDevice) return {};
  return Attempt(diagnostic, [&] {
    stream_.Download(state->buffer, state->memory);
    state->newest = State::kOnBoth;
  });
}

void Session::NoteStateSet(Span<uint8_t> memory, bool is_zeros) {
  if (State* state = Find(memory)) state->newest = is_zeros ? State::kZeros : State::kOnHost;
}

std::optional<bool> Session::Recall(uint64_t question) {
  return Adapter::IsInherited() ? std::nullopt : constants_->gpu()->Recall(question);
}

void Session::Remember(uint64_t question, bool verdict) {
  Diagnostic ignored;
  static_cast<void>(Attempt(ignored, [&] {
    constants_->gpu()->Remember(question, verdict);
    constants_->gpu()->SaveCache(cache_folder());
  }));
}

Partition::StatePlace Session::PlaceOf(const Tensor& operand) const {
  const auto* data = operand.as<const uint8_t>();
  const auto above = states_by_address_.upper_bound(data);
  if (above == states_by_address_.begin() || operand.count() == 0) return {};
  const int index = std::prev(above)->second;
  const Span<uint8_t> memory = states_[index].memory;
  if (!std::less<const uint8_t*>()(data, memory.end())) return {};
  return {index, static_cast<int64_t>(memory.size()), data - memory.data()};
}

void Session::Charge(int64_t& sum, int64_t bytes) {
  if (budget_ == nullptr) return;
  if (bytes > sum && !budget_->Charge(bytes - sum))
    Throw(Error::kOutOfMemory, Health::kSound, "cannot allocate {} bytes on the GPU", bytes - sum);
  if (bytes < sum) budget_->Refund(sum - bytes);
  sum = bytes;
}

void Session::Provide(const Partition& partition, const Plan& plan, Budget* budget) {
  const std::shared_ptr<Gpu>& gpu = constants_->gpu();
  budget_ = budget;
  Charge(working_bytes_, workspace_.BytesFor(plan));
  try {
    CheckPipelines(partition, plan, gpu, stream_);
  } catch (...) {
    stream_.Discard();
    gpu->SaveCache(cache_folder());
    throw;
  }
  gpu->SaveCache(cache_folder());
  ProvideLasting(partition, plan);
  workspace_.Reserve(device(), plan);
}

void Session::ProvideLasting(const Partition& partition, const Plan& plan) {
  for (const Block& block : plan.blocks) {
    if (block.kind != Block::kConstant || charged_constants_.count({block.data, block.bytes}) != 0)
      continue;
    Charge(lasting_bytes_, lasting_bytes_ + block.bytes);
    charged_constants_.emplace(block.data, block.bytes);
  }
  try {
    constants_->Provide(plan, stream_);
    // The executor has paid for the state already, and its own copy is mostly untouched.
    for (const Partition::StatePlace& place : partition.places) {
      if (place.state >= 0 && states_[place.state].buffer.bytes == 0)
        states_[place.state].buffer = device().Allocate(place.state_bytes, Buffer::kOnDevice);
    }
  } catch (Failure& failure) {
    // No smaller input would help.
    if (failure.status.error() == Error::kOutOfMemory) failure.health = Health::kUnfit;
    throw;
  }
}

void Session::ReadyState(const Partition& partition) {
  std::vector<State*> sent;
  try {
    for (const Partition::StatePlace& place : partition.places) {
      State* state = place.state >= 0 ? &states_[place.state] : nullptr;
      if (state == nullptr || state->newest >= State::kOnBoth ||
          std::count(sent.begin(), sent.end(), state) != 0)
        continue;
      state->newest == State::kZeros ? stream_.Zero(state->buffer)
                                     : stream_.Upload(state->buffer, state->memory);
      sent.push_back(state);
    }
    stream_.Flush();
  } catch (...) {
    stream_.Discard();
    throw;
  }
  stream_.Discard();
  for (State* state : sent) state->newest = State::kOnBoth;
  for (size_t id = partition.input_count; id < partition.places.size(); ++id) {
    if (partition.places[id].state >= 0)
      states_[partition.places[id].state].newest = State::kOnDevice;
  }
}

void Session::Trim() {
  workspace_.Clear();
  Charge(working_bytes_, 0);
}

}  // namespace tallow::vulkan
