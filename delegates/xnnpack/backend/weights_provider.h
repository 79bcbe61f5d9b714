#pragma once

#include "runtime/executor/operator.h"
#include "runtime/executor/packed_store.h"
#include "xnnpack.h"

namespace tallow::xnnpack {

// For a node with constant weights. XNNPACK's own key does not tell all layouts apart.
PackingKey KeyOf(const Operator& op, const Call& call);

// Serves one xnn_runtime from the program's store of packed weights, and must outlive it.
class WeightsProvider {
 public:
  explicit WeightsProvider(PackedStore* store);
  WeightsProvider(const WeightsProvider&) = delete;
  WeightsProvider& operator=(const WeightsProvider&) = delete;
  ~WeightsProvider();

  // The keys of the runtime's nodes. Gives null, so that XNNPACK packs for itself, if there is no
  // store or it could not tell two of them apart.
  xnn_weights_cache_t Serve(Span<const PackingKey> keys);

 private:
  const PackingKey* KeyFor(const xnn_weights_cache_look_up_key& request) const;

  PackedStore* store_;
  Span<const PackingKey> keys_;
  void* reserved_ = nullptr;
  xnn_weights_cache_provider provider_ = {};
};

}  // namespace tallow::xnnpack
