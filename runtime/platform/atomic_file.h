#pragma once

#include <climits>

#include "runtime/core/span.h"
#include "runtime/core/status.h"

namespace tallow {

// A file that appears whole or not at all. Until Commit succeeds, what was at its path stays. It
// takes over the mode and the group of the file that it replaces.
class AtomicFile {
 public:
  enum class Access : uint8_t { kUsual, kOwnerOnly };

  AtomicFile() = default;
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // The path must outlive this object.
  Status Open(const char* path, Diagnostic& diagnostic, Access access = Access::kUsual);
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
  bool OpenNamed(unsigned mode);
  Status CopyToNamedFile(Diagnostic& diagnostic);
  Status Fail(Diagnostic& diagnostic) const;

  const char* path_ = nullptr;
  char resolved_[PATH_MAX] = {};
  char temporary_[PATH_MAX + 32] = {};  // empty when there is none to remove
  int descriptor_ = -1;
};

}  // namespace tallow
