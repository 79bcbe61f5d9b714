// An executor's state, by name, and its files. docs/file-format.md describes those.
#pragma once

#include "runtime/executor/executor.h"
#include "runtime/platform/mapped_file.h"

namespace tallow {

// The state of one executor, while no run is in progress.
struct States {
  // Gives its type, its shape and its memory.
  Status Find(const char* name, Tensor* tensor) const;

  // Each name may be a pattern with * and ?. Null names are all.
  Status Save(const char* path, const Span<const char* const>* names) const;
  // Changes nothing unless the whole file is sound. The path is for messages.
  Status Load(const MappedFile& file, const char* path) const;

  const Program& program;
  Executor& executor;
  Diagnostic& diagnostic;
};

}  // namespace tallow
