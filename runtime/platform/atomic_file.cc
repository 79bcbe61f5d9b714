#include "runtime/platform/atomic_file.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace tallow {

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) os::Close(descriptor_);
  if (temporary_[0] != '\0') os::Remove(temporary_);
}

bool AtomicFile::TakeTemporaryName(FunctionRef<bool()> create) {
  for (int attempt = 0;; ++attempt) {
    std::snprintf(temporary_, sizeof(temporary_), "%s.%d-%d.part", resolved_, os::ProcessId(),
                  attempt);
    if (create()) return true;
    temporary_[0] = '\0';
    if (errno != EEXIST) return false;
  }
}

Status AtomicFile::Commit(Diagnostic& diagnostic) {
  if (resolved_[0] == '\0') return {};
  TALLOW_TRY(Finish(diagnostic));
  if (!os::Rename(temporary_, resolved_)) return Fail(diagnostic);
  temporary_[0] = '\0';
  return {};
}

Status AtomicFile::Fail(Diagnostic& diagnostic) const {
  return TALLOW_FAIL(diagnostic, kFileAccess,
                     "cannot write '{}': {}"  //
                     TALLOW_CAUSE("its folder is missing or read-only, or the disk is full")
                         TALLOW_FIX("check the path, the permissions and the free space"),
                     path_, std::strerror(errno));
}

}  // namespace tallow
