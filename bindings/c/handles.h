// What lies behind the handles of the C ABI. Only Tallow's own tools may look.
#pragma once

#include "bindings/c/plugins.h"
#include "bindings/c/session.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/packed_weights.h"

struct tallow_program {
  // Before anything reads the model: fails if its file or its cache has been written to in place.
  tallow::Status CheckUnchanged(tallow::Diagnostic& diagnostic) const;
  // Before anything reads the weights. Only the first call takes time.
  tallow::Status CheckWeights(tallow::Diagnostic& diagnostic) const;

  mutable std::atomic<int> references{1};
  mutable std::atomic<bool> has_sound_weights{false};
  mutable tallow::FileWatch watch;
  tallow::MappedFile file{watch};
  tallow::Bytes bytes;
  tallow::PluginRegistry plugin_registry;
  tallow::Owned<tallow::PackedWeights> packed;
  tallow::Owned<tallow::Program> program;
};

struct tallow_executor {
  explicit tallow_executor(const tallow_program& owner)
      : program(const_cast<tallow_program*>(&owner), tallow_program_free),
        session(*owner.program, tallow::Heap()) {
    owner.references.fetch_add(1, std::memory_order_relaxed);
  }

  std::unique_ptr<tallow_program, void (*)(tallow_program*)> program;
  tallow::Session session;
};
