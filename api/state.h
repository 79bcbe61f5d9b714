// An executor's state, by name, and its files. docs/file-format.md describes those.
#pragma once

#include "runtime/executor/executor.h"
#include "runtime/platform/mapped_file.h"

namespace tallow {

// The state of one executor, while no run is in progress.
struct States {
  // Gives its type, its shape and its memory.
  Status Find(const char* name, Tensor* tensor) const;

  // These two come before a state's memory is read, and after it is written, as a GPU may keep it.
  Status Fetch(Span<uint8_t> memory) const {
    return executor.gpu() != nullptr ? executor.gpu()->FetchState(memory, diagnostic) : Status();
  }
  void NoteSet(Span<uint8_t> memory) const {
    if (executor.gpu() != nullptr) executor.gpu()->NoteStateSet(memory, false);
  }

  // Each name may be a pattern with * and ?. Null names are all.
  Status Save(const char* path, const Span<const char* const>* names) const;
  // Changes nothing unless the whole file is sound. The path is for messages.
  Status Load(const MappedFile& file, const char* path) const;

  const Program& program;
  Executor& executor;
  Diagnostic& diagnostic;
};

}  // namespace tallow
