#include "delegates/xnnpack/backend/packed_weights.h"

namespace tallow::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

// XNNPACK asks for offsets, and turns them into addresses through the provider.
size_t OffsetOf(void* data) {
  return data != nullptr ? reinterpret_cast<uintptr_t>(data) : kNotFound;
}

}  // namespace

PackingKey::PackingKey(const Operator& op, const Call& call)
    : kernel(call.input(1).data),
      bias(call.input_count() > 2 ? call.input(2).data : nullptr),
      op(&op),
      shape(call.input(1).shape) {
  for (size_t i = 0; i < std::min(call.int_count(), ints.size()); ++i) ints[i] = call.integer(i);
}

bool PackingKey::operator==(const PackingKey& other) const {
  return SharesData(other.kernel, other.bias) && op == other.op && shape == other.shape &&
         ints == other.ints;
}

// The data follows it.
struct alignas(kDataAlignment) PackedWeights::Entry {
  PackingKey key;
  Entry* next;
};

PackedWeights::~PackedWeights() {
  for (Entry* entry : buckets_) {
    while (entry != nullptr) allocator_.Free(std::exchange(entry, entry->next));
  }
}

PackedWeights::Entry*& PackedWeights::BucketOf(const PackingKey& key) {
  return buckets_[reinterpret_cast<uintptr_t>(key.kernel) % buckets_.size()];
}

void* PackedWeights::FindLocked(const PackingKey& key) {
  for (Entry* entry = BucketOf(key); entry != nullptr; entry = entry->next) {
    if (entry->key == key) return entry + 1;
  }
  return nullptr;
}

void* PackedWeights::Find(const PackingKey& key) {
  const std::lock_guard<std::mutex> lock(mutex_);
  return FindLocked(key);
}

void* PackedWeights::Reserve(size_t bytes) {
  if (bytes > static_cast<size_t>(kMaxTensorBytes)) return nullptr;
  void* memory = allocator_.Allocate(sizeof(Entry) + bytes + kTensorPadding);
  if (memory == nullptr) return nullptr;
  Entry* entry = new (memory) Entry();
  return entry + 1;
}

void* PackedWeights::Insert(const PackingKey& key, void* reserved) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (void* known = FindLocked(key); known != nullptr || reserved == nullptr) {
    Discard(reserved);
    return known;
  }
  Entry* entry = static_cast<Entry*>(reserved) - 1;
  *entry = {key, std::exchange(BucketOf(key), entry)};
  return reserved;
}

void PackedWeights::Discard(void* reserved) {
  if (reserved != nullptr) allocator_.Free(static_cast<Entry*>(reserved) - 1);
}

WeightsProvider::WeightsProvider(PackedWeights& store) : store_(store) {
  provider_.context = this;
  provider_.look_up = [](void* context, const xnn_weights_cache_look_up_key* request) {
    auto& self = *static_cast<WeightsProvider*>(context);
    const PackingKey* key = self.KeyFor(*request);
    return key != nullptr ? OffsetOf(self.store_.Find(*key)) : kNotFound;
  };
  provider_.reserve_space = [](void* context, size_t bytes) {
    auto& self = *static_cast<WeightsProvider*>(context);
    self.store_.Discard(self.reserved_);
    return self.reserved_ = self.store_.Reserve(bytes);
  };
  provider_.look_up_or_insert = [](void* context, const xnn_weights_cache_look_up_key* request,
                                   void* /*data*/, size_t /*bytes*/) {
    auto& self = *static_cast<WeightsProvider*>(context);
    const PackingKey* key = self.KeyFor(*request);
    if (key == nullptr) return kNotFound;
    return OffsetOf(self.store_.Insert(*key, std::exchange(self.reserved_, nullptr)));
  };
  provider_.is_finalized = [](void* /*context*/) { return true; };
  provider_.offset_to_addr = [](void* /*context*/, size_t offset) {
    return reinterpret_cast<void*>(offset);  // NOLINT(performance-no-int-to-ptr)
  };
}

xnn_weights_cache_t WeightsProvider::Serve(Span<const PackingKey> keys) {
  keys_ = keys;
  for (const PackingKey& key : keys) {
    if (!(*KeyFor({0, key.kernel, key.bias}) == key)) return nullptr;
  }
  return &provider_;
}

const PackingKey* WeightsProvider::KeyFor(const xnn_weights_cache_look_up_key& request) const {
  for (const PackingKey& key : keys_) {
    if (key.SharesData(request.kernel, request.bias)) return &key;
  }
  return nullptr;
}

}  // namespace tallow::xnnpack
