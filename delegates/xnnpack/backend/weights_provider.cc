#include "delegates/xnnpack/backend/weights_provider.h"

#include <utility>

namespace tallow::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

// XNNPACK asks for offsets, and turns them into addresses through the provider.
size_t OffsetOf(const void* data) {
  return data != nullptr ? reinterpret_cast<uintptr_t>(data) : kNotFound;
}

PackingKey WithBytes(PackingKey key, uint64_t bytes) {
  key.bytes = bytes;
  return key;
}

}  // namespace

WeightsProvider::~WeightsProvider() {
  if (reserved_ != nullptr) store_->Discard(reserved_);
}

WeightsProvider::WeightsProvider(PackedStore* store) : store_(store) {
  provider_.context = this;
  provider_.look_up = [](void* context, const xnn_weights_cache_look_up_key* request) {
    auto& self = *static_cast<WeightsProvider*>(context);
    const PackingKey* key = self.KeyFor(*request);
    // The seed is a size, by third_party/xnnpack_cache_sizes.patch.
    return key != nullptr
               ? OffsetOf(self.store_->Find(WithBytes(*key, uint64_t{request->seed} * 16)))
               : kNotFound;
  };
  provider_.reserve_space = [](void* context, size_t bytes) {
    auto& self = *static_cast<WeightsProvider*>(context);
    self.store_->Discard(self.reserved_);
    return self.reserved_ = self.store_->Reserve(bytes, self.budget_);
  };
  provider_.look_up_or_insert = [](void* context, const xnn_weights_cache_look_up_key* request,
                                   void* /*data*/, size_t bytes) {
    auto& self = *static_cast<WeightsProvider*>(context);
    const PackingKey* key = self.KeyFor(*request);
    self.has_missed_ |= key == nullptr;
    if (key == nullptr) return kNotFound;
    return OffsetOf(
        self.store_->Insert(WithBytes(*key, bytes), std::exchange(self.reserved_, nullptr)));
  };
  provider_.is_finalized = [](void* /*context*/) { return true; };
  provider_.offset_to_addr = [](void* /*context*/, size_t offset) {
    return reinterpret_cast<void*>(offset);  // NOLINT(performance-no-int-to-ptr)
  };
}

xnn_weights_cache_t WeightsProvider::Serve(Span<const ServedKey> keys, Budget* budget) {
  budget_ = budget;
  keys_ = keys;
  has_missed_ = false;
  for (const auto& [key, kernel, hides_bias] : keys) {
    const PackingKey& found = *KeyFor({0, kernel, hides_bias ? nullptr : key.bias});
    if (found.bias != key.bias || found.packer != key.packer ||
        found.weight.shape != key.weight.shape || found.ints != key.ints)
      return nullptr;
  }
  return store_ != nullptr ? &provider_ : nullptr;
}

const PackingKey* WeightsProvider::KeyFor(const xnn_weights_cache_look_up_key& request) const {
  for (const auto& [key, kernel, hides_bias] : keys_) {
    if (kernel == request.kernel &&
        (key.bias == request.bias || (hides_bias && request.bias == nullptr)))
      return &key;
  }
  return nullptr;
}

}  // namespace tallow::xnnpack
