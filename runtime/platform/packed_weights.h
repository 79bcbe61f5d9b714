#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/platform/file_watch.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/packed_file.h"

namespace tallow {

// The store of a hosted program: on the heap, and in a mapped cache file if it is given one.
class PackedWeights final : public PackedStore {
 public:
  // If the weights lie in `file`, the memory of each is given back once it is packed.
  PackedWeights(Bytes weights, const MappedFile* file) : weights_(weights), file_(file) {}
  PackedWeights(const PackedWeights&) = delete;
  PackedWeights& operator=(const PackedWeights&) = delete;
  ~PackedWeights();

  struct Cache {
    const char* folder;   // made if it is missing
    uint64_t most_bytes;  // of all the files in it
    Bytes model;          // names the file
    // The file is used only if the same code wrote it, for the same kind of CPU.
    Bytes packers;
    uint64_t origin;  // a hash of the model's path, or 0
  };
  // Before any other call.
  Status UseCache(const Cache& cache, Diagnostic& diagnostic);

  // The cache remembers which of the model's files had sound weights, by their stamps.
  bool KnowsToBeSound(uint64_t stamp);
  void NoteSound(uint64_t stamp);

  // Fails once the cache file has been written to in place.
  Status CheckCacheUnchanged(Diagnostic& diagnostic);

  // Writes the cache file, if something has been packed that it lacks. A failure only costs the
  // next start some time, so it is no error.
  void Save();

  bool IsConstant(const void* data) const override;
  const void* Find(const PackingKey& key) override;
  void* Reserve(uint64_t bytes, Budget* budget) override;
  const void* Insert(const PackingKey& key, void* reserved) override;
  void Discard(void* reserved) override;
  void Release(Bytes weights) override {
    if (file_ != nullptr) file_->Release(weights);
  }
  const char* cache_folder() const override { return folder_[0] != '\0' ? folder_ : nullptr; }

 private:
  struct Entry;

  PackedName NameOf(const PackingKey& key) const;
  Entry*& BucketOf(const PackedName& name);
  const void* FindLocked(const PackedName& name, uint64_t bytes);

  Bytes weights_;
  const MappedFile* file_;
  std::mutex mutex_;
  std::array<Entry*, 251> buckets_ = {};
  size_t count_ = 0;
  FileWatch watch_;
  MappedFile cache_{watch_};
  PackedOrigin origin_ = {};
  uint64_t most_bytes_ = 0;
  // Both are empty without a cache.
  os::Path folder_ = {};
  os::Path path_ = {};
  uint64_t identity_ = 0;
  std::atomic<bool> is_unsaved_{false};
};

}  // namespace tallow
