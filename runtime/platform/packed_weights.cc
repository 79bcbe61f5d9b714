#include "runtime/platform/packed_weights.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cpuinfo.h"
#include "runtime/core/budget.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/packed_folder.h"

namespace tallow {
namespace {

// XNNPACK picks its kernels by the instructions that the CPU has, and by its kinds of core.
uint64_t IdentityOf(Bytes model, Bytes packers) {
  uint64_t facts[8] = {QuickChecksum(model), QuickChecksum(packers), sizeof(void*)};
  if (cpuinfo_initialize()) {
#ifndef __wasm__
    facts[3] = QuickChecksum(BytesOf(&cpuinfo_isa));
#endif
    for (uint32_t i = 0; i < std::min(cpuinfo_get_uarchs_count(), 4U); ++i)
      facts[4 + i] = cpuinfo_get_uarch(i)->uarch;
  }
  return QuickChecksum(BytesOf(&facts));
}

}  // namespace

// Data on the heap follows it.
struct alignas(kDataAlignment) PackedWeights::Entry {
  enum State : uint8_t { kNew, kUnread, kReady };

  Bytes bytes() const { return {data, static_cast<size_t>(record.bytes)}; }

  PackedRecord record;  // of a new entry, without offset and checksum
  const uint8_t* data;
  State state;
  bool is_mapped;
  Entry* next;
  Budget* payer = nullptr;  // until it is inserted
};

PackedWeights::~PackedWeights() {
  for (Entry* entry : buckets_) {
    while (entry != nullptr) Heap().Free(std::exchange(entry, entry->next));
  }
}

Status PackedWeights::UseCache(const Cache& cache, Diagnostic& diagnostic) {
  if (!FindPackedFile(cache.folder, QuickChecksum(cache.model), path_)) {
    return TALLOW_FAIL(diagnostic, kFileAccess,
                       "cannot keep a cache in '{}': {}"  //
                       TALLOW_CAUSE("it is not a folder, and cannot be made one")
                           TALLOW_FIX("give a folder that this process may write to, or none"),
                       cache.folder, std::strerror(errno));
  }
  std::memcpy(folder_, path_, std::strrchr(path_, '/') - path_);
  identity_ = IdentityOf(cache.model, cache.packers);
  most_bytes_ = cache.most_bytes;
  origin_.path = cache.origin;
  if (Diagnostic ignored; !cache_.Open(path_, ignored).ok()) return {};
  cache_.PreferHugePages();
  if (const PackedHeader header = ReadPackedHeader(cache_.bytes()); header.identity == identity_)
    std::copy_n(header.origin.sound_files, std::size(origin_.sound_files), origin_.sound_files);
  const bool is_sealed = IsSealed(cache_);
  const Span<const PackedRecord> records = ReadPackedIndex(cache_.bytes(), identity_);
  for (const PackedRecord& record : records) {
    const Bytes data = {cache_.bytes().data() + record.offset, static_cast<size_t>(record.bytes)};
    if (!is_sealed && QuickChecksum(data) != record.checksum) continue;
    void* memory = nullptr;
    TALLOW_TRY(AllocateElements(Heap(), 1, sizeof(Entry), diagnostic, &memory));
    Entry*& bucket = BucketOf(record.name);
    bucket = new (memory) Entry{record, data.data(), Entry::kUnread, true, bucket};
    ++count_;
  }
  if (!is_sealed && count_ > 0 && count_ == records.size()) Seal(path_);
  return {};
}

bool PackedWeights::KnowsToBeSound(uint64_t stamp) {
  const std::lock_guard<std::mutex> lock(mutex_);
  return stamp != 0 &&
         std::count(std::begin(origin_.sound_files), std::end(origin_.sound_files), stamp) != 0;
}

void PackedWeights::NoteSound(uint64_t stamp) {
  if (stamp == 0 || path_[0] == '\0') return;
  const std::lock_guard<std::mutex> lock(mutex_);
  std::rotate(std::begin(origin_.sound_files), std::end(origin_.sound_files) - 1,
              std::end(origin_.sound_files));
  origin_.sound_files[0] = stamp;
  is_unsaved_ = true;
}

Status PackedWeights::CheckCacheUnchanged(Diagnostic& diagnostic) {
  const auto is_intact = [&] {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const Entry* entry : buckets_) {
      for (; entry != nullptr; entry = entry->next) {
        if (entry->is_mapped && QuickChecksum(entry->bytes()) != entry->record.checksum)
          return false;
      }
    }
    return true;
  };
  if (watch_.Holds(is_intact)) return {};
  return TALLOW_FAIL(diagnostic, kDamagedFile,
                     "the cache '{}' has been written to since the model was loaded"  //
                     TALLOW_CAUSE("packed weights are used where they lie in it")
                         TALLOW_FIX("load the model again"),
                     path_);
}

void PackedWeights::Save() {
  if (!is_unsaved_.load(std::memory_order_relaxed) || !is_unsaved_.exchange(false)) return;
  const std::lock_guard<std::mutex> lock(mutex_);
  Diagnostic ignored;
  Array<PackedRecord> records;
  Array<const uint8_t*> data;
  if (!records.Reset(Heap(), count_, ignored).ok() || !data.Reset(Heap(), count_, ignored).ok())
    return;
  size_t index = 0;
  for (Entry* entry : buckets_) {
    for (; entry != nullptr; entry = entry->next, ++index) {
      if (entry->state == Entry::kNew) {
        entry->record.checksum = QuickChecksum(entry->bytes());
        entry->state = Entry::kReady;
      }
      records[index] = entry->record;
      data[index] = entry->data;
    }
  }
  if (!WritePackedFile(path_, identity_, origin_, records, data, ignored).ok()) return;
  Seal(path_);
  TrimPackedFolder(path_, origin_.path, most_bytes_);
}

bool PackedWeights::IsConstant(const void* data) const {
  return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(weights_.data()) <
         weights_.size();
}

PackedName PackedWeights::NameOf(const PackingKey& key) const {
  const auto offset = [&](const void* data) -> uint64_t {
    return data != nullptr ? static_cast<const uint8_t*>(data) - weights_.data() : -1;
  };
  const Shape& shape = key.weight.shape;
  PackedName name = {{},
                     offset(key.weight.data),
                     offset(key.bias),
                     static_cast<int64_t>(key.weight.type),
                     shape.rank,
                     {},
                     key.ints};
  std::snprintf(name.packer, sizeof(name.packer), "%s", key.packer);
  std::copy(shape.begin(), shape.end(), name.sizes);
  return name;
}

PackedWeights::Entry*& PackedWeights::BucketOf(const PackedName& name) {
  return buckets_[name.weight_offset % buckets_.size()];
}

const void* PackedWeights::FindLocked(const PackedName& name, uint64_t bytes) {
  for (Entry* entry = BucketOf(name); entry != nullptr; entry = entry->next) {
    if (entry->record.bytes != bytes || std::memcmp(&entry->record.name, &name, sizeof(name)) != 0)
      continue;
    if (entry->state == Entry::kUnread) {
      cache_.Populate(entry->bytes());
      entry->state = Entry::kReady;
    }
    return entry->data;
  }
  return nullptr;
}

const void* PackedWeights::Find(const PackingKey& key) {
  const std::lock_guard<std::mutex> lock(mutex_);
  return FindLocked(NameOf(key), key.bytes);
}

void* PackedWeights::Reserve(uint64_t bytes, Budget* budget) {
  if (bytes > static_cast<uint64_t>(kMaxTensorBytes) ||
      (budget != nullptr && !budget->Charge(bytes)))
    return nullptr;
  void* memory = Heap().Allocate(sizeof(Entry) + static_cast<size_t>(bytes) + kTensorPadding);
  if (memory == nullptr) {
    if (budget != nullptr) budget->Refund(bytes);
    return nullptr;
  }
  Entry* entry = new (memory) Entry();
  entry->payer = budget;
  entry->record.bytes = bytes;
  // Packers leave gaps, and the cache file must not get what the process had in them.
  if (path_[0] != '\0') std::memset(static_cast<void*>(entry + 1), 0, static_cast<size_t>(bytes));
  return entry + 1;
}

const void* PackedWeights::Insert(const PackingKey& key, void* reserved) {
  const PackedName name = NameOf(key);
  const std::lock_guard<std::mutex> lock(mutex_);
  if (const void* known = FindLocked(name, key.bytes); known != nullptr || reserved == nullptr) {
    Discard(reserved);
    return known;
  }
  Entry* entry = static_cast<Entry*>(reserved) - 1;
  entry->record.name = name;
  entry->data = static_cast<const uint8_t*>(reserved);
  entry->next = std::exchange(BucketOf(name), entry);
  ++count_;
  is_unsaved_ = path_[0] != '\0';
  if (file_ != nullptr) file_->Release({key.weight.as<uint8_t>(), key.weight.bytes()});
  return reserved;
}

void PackedWeights::Discard(void* reserved) {
  if (reserved == nullptr) return;
  Entry* entry = static_cast<Entry*>(reserved) - 1;
  if (entry->payer != nullptr) entry->payer->Refund(entry->record.bytes);
  Heap().Free(entry);
}

}  // namespace tallow
