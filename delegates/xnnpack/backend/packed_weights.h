// Weights as XNNPACK has packed them, kept once for all of a program's executors and shapes.
#pragma once

#include <array>
#include <mutex>

#include "runtime/core/memory.h"
#include "runtime/executor/operator.h"
#include "xnnpack.h"

namespace tallow::xnnpack {

// All that decides how a node's weights are packed. XNNPACK's own key is not enough: two layers can
// share their bytes and still differ in layout.
struct PackingKey {
  PackingKey() = default;
  PackingKey(const Operator& op, const Call& call);
  bool SharesData(const void* other_kernel, const void* other_bias) const {
    return kernel == other_kernel && bias == other_bias;
  }
  bool operator==(const PackingKey& other) const;

  const void* kernel = nullptr;
  const void* bias = nullptr;
  const Operator* op = nullptr;
  Shape shape;
  std::array<int64_t, 11> ints = {};  // as many as a 2-D convolution has
};

// Any thread may use it. What it holds never moves.
class PackedWeights {
 public:
  explicit PackedWeights(Allocator& allocator) : allocator_(allocator) {}
  PackedWeights(const PackedWeights&) = delete;
  PackedWeights& operator=(const PackedWeights&) = delete;
  ~PackedWeights();

  void* Find(const PackingKey& key);
  // Memory to pack into, which must then go to Insert or to Discard.
  void* Reserve(size_t bytes);
  // Gives the data that stands for the key, which another thread may have packed first.
  void* Insert(const PackingKey& key, void* reserved);
  void Discard(void* reserved);

 private:
  struct Entry;

  Entry*& BucketOf(const PackingKey& key);
  void* FindLocked(const PackingKey& key);

  Allocator& allocator_;
  std::mutex mutex_;
  std::array<Entry*, 251> buckets_ = {};
};

// Serves one xnn_runtime from the store, and must outlive it.
class WeightsProvider {
 public:
  explicit WeightsProvider(PackedWeights& store);
  WeightsProvider(const WeightsProvider&) = delete;
  WeightsProvider& operator=(const WeightsProvider&) = delete;
  ~WeightsProvider() { store_.Discard(reserved_); }

  // The keys of the runtime's nodes. Gives null, so that XNNPACK packs for itself, if it could not
  // tell two of them apart.
  xnn_weights_cache_t Serve(Span<const PackingKey> keys);

 private:
  const PackingKey* KeyFor(const xnn_weights_cache_look_up_key& request) const;

  PackedWeights& store_;
  Span<const PackingKey> keys_;
  void* reserved_ = nullptr;
  xnn_weights_cache_provider provider_ = {};
};

}  // namespace tallow::xnnpack
