#pragma once

#include "runtime/core/span.h"
#include "runtime/core/status.h"
#include "runtime/platform/system.h"

namespace tallow {

// A file that appears whole or not at all. Until Commit succeeds, what was at its path stays. It
// takes over the permissions of the file that it replaces.
class AtomicFile {
 public:
  AtomicFile() = default;
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // The path must outlive this object.
  Status Open(const char* path, Diagnostic& diagnostic, os::Access access = os::Access::kUsual);
  Status Write(Bytes bytes, Diagnostic& diagnostic);
  // Optional: all of Commit but the last step, so all that needs room on the disk. It closes the
  // file, which has a temporary name from then on.
  Status Finish(Diagnostic& diagnostic);
  Status Commit(Diagnostic& diagnostic);

  // What Commit replaces. Empty for a device or a pipe.
  const char* target() const { return resolved_; }

 private:
  // Calls `create` with temporary names until one is free.
  bool TakeTemporaryName(FunctionRef<bool()> create);
#ifndef _WIN32
  bool OpenNamed(unsigned mode);
  Status CopyToNamedFile(Diagnostic& diagnostic);
#endif
  Status Fail(Diagnostic& diagnostic) const;

  const char* path_ = nullptr;
  os::Path resolved_ = {};
  char temporary_[os::kPathBytes + 32] = {};  // empty when there is none to remove
  int descriptor_ = -1;
};

}  // namespace tallow
