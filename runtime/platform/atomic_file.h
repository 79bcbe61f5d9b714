#pragma once

#include <climits>

#include "runtime/core/span.h"
#include "runtime/core/status.h"

namespace tallow {

// A file that appears whole or not at all. Until Commit succeeds, what was at its path stays.
class AtomicFile {
 public:
  AtomicFile() = default;
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // The path must outlive this object.
  Status Open(const char* path, Diagnostic& diagnostic);
  Status Write(Bytes bytes, Diagnostic& diagnostic);
  Status Commit(Diagnostic& diagnostic);

 private:
  Status TakeTemporaryName(Diagnostic& diagnostic);
  Status Fail(Diagnostic& diagnostic) const;

  const char* path_ = nullptr;
  char resolved_[PATH_MAX] = {};        // empty for a device or a pipe
  char temporary_[PATH_MAX + 32] = {};  // empty when there is none to remove
  int descriptor_ = -1;
};

}  // namespace tallow
