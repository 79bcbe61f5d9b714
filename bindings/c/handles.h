// What lies behind the handles of the C ABI. Only Tallow's own tools may look.
#pragma once

#include "api/loaded_program.h"
#include "runtime/platform/heap.h"

struct tallow_program : tallow::LoadedProgram {
  mutable std::atomic<int> references{1};
};

struct tallow_executor {
  explicit tallow_executor(const tallow_program& owner)
      : program(const_cast<tallow_program*>(&owner), tallow_program_free),
        session(*owner.program, tallow::Heap(), &tallow::ResultHeap()) {
    owner.references.fetch_add(1, std::memory_order_relaxed);
  }

  std::unique_ptr<tallow_program, void (*)(tallow_program*)> program;
  tallow::Session session;
};
