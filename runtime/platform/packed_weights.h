#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <mutex>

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

  // Before any other call. `model` names the file in the folder, which is made if it is missing.
  // A file is used only if it was written by the same `packers`, for the same kind of CPU.
  Status UseCache(const char* folder, Bytes model, Bytes packers, Diagnostic& diagnostic);

  // Writes the cache file, if something has been packed that it lacks. A failure only costs the
  // next start some time, so it is no error.
  void Save();

  bool IsConstant(const void* data) const override;
  const void* Find(const PackingKey& key) override;
  void* Reserve(uint64_t bytes, Budget* budget) override;
  const void* Insert(const PackingKey& key, void* reserved) override;
  void Discard(void* reserved) override;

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
  MappedFile cache_;
  char path_[PATH_MAX] = {};  // empty without a cache
  uint64_t identity_ = 0;
  std::atomic<bool> is_unsaved_{false};
};

}  // namespace tallow
