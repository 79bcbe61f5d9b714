// What lies behind the handles of the C ABI. Only Tallow's own tools may look.
#pragma once

#include "bindings/c/plugins.h"
#include "bindings/c/session.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/packed_weights.h"

struct tallow_program {
  mutable std::atomic<int> references{1};
  tallow::MappedFile file;
  tallow::Bytes bytes;
  tallow::Catalogue catalogue;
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
