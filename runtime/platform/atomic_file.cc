#include "runtime/platform/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tallow {

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (temporary_[0] != '\0') unlink(temporary_);
}

Status AtomicFile::Open(const char* path, Diagnostic& diagnostic) {
  path_ = path;
  struct stat info = {};
  if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
    // A device or a pipe must be written to, not replaced.
    descriptor_ = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor_ >= 0 ? Status() : Fail(diagnostic);
  }
  // Through a symbolic link, it is the target that gets replaced.
  if (realpath(path, resolved_) == nullptr) std::snprintf(resolved_, sizeof(resolved_), "%s", path);
  for (int attempt = 0; descriptor_ < 0; ++attempt) {
    std::snprintf(temporary_, sizeof(temporary_), "%s.%d-%d.part", resolved_, getpid(), attempt);
    descriptor_ = open(temporary_, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) {
      temporary_[0] = '\0';
      return Fail(diagnostic);
    }
  }
  return {};
}

Status AtomicFile::Write(Bytes bytes, Diagnostic& diagnostic) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written = write(descriptor_, bytes.data() + done, bytes.size() - done);
    if (written < 0 && errno != EINTR) return Fail(diagnostic);
    if (written > 0) done += written;
  }
  return {};
}

Status AtomicFile::Commit(Diagnostic& diagnostic) {
  if (temporary_[0] == '\0') return {};
  if (fsync(descriptor_) != 0 || rename(temporary_, resolved_) != 0) return Fail(diagnostic);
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
