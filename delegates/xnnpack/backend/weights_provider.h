#pragma once

#include "runtime/core/span.h"
#include "runtime/executor/packed_store.h"
#include "xnnpack.h"

namespace tallow::xnnpack {

// For a node with constant weights. XNNPACK's own key does not tell all layouts apart.
struct ServedKey {
  PackingKey key;
  const void* kernel;  // the weights as XNNPACK is given them
  bool hides_bias;     // XNNPACK may leave it out of its own key
};

// Serves one xnn_runtime from the program's store of packed weights, and must outlive it.
class WeightsProvider {
 public:
  explicit WeightsProvider(PackedStore* store);
  WeightsProvider(const WeightsProvider&) = delete;
  WeightsProvider& operator=(const WeightsProvider&) = delete;
  ~WeightsProvider();

  // The keys of the runtime's nodes. Gives null, so that XNNPACK packs for itself, if there is no
  // store or it could not tell two of them apart.
  xnn_weights_cache_t Serve(Span<const ServedKey> keys, Budget* budget);

  // Whether XNNPACK has packed something that has no key, since Serve. Its runtime must not run
  // then.
  bool has_missed() const { return has_missed_; }

 private:
  const PackingKey* KeyFor(const xnn_weights_cache_look_up_key& request) const;

  PackedStore* store_;
  Budget* budget_ = nullptr;
  Span<const ServedKey> keys_;
  void* reserved_ = nullptr;
  bool has_missed_ = false;
  xnn_weights_cache_provider provider_ = {};
};

}  // namespace tallow::xnnpack
