#include "runtime/platform/atomic_file.h"

#include <fcntl.h>
#include <libgen.h>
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
  errno = ENOENT;
  if (path[0] == '\0') return Fail(diagnostic);
  struct stat info = {};
  if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
    // A device or a pipe must be written to, not replaced.
    descriptor_ = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor_ >= 0 ? Status() : Fail(diagnostic);
  }
  // Through a symbolic link, it is the target that gets replaced.
  if (realpath(path, resolved_) == nullptr) std::snprintf(resolved_, sizeof(resolved_), "%s", path);
  // Where it can, the file has no name until it is whole, so that a kill leaves nothing behind.
  // Android does not let apps give it one.
#if defined(O_TMPFILE) && !defined(__ANDROID__)
  std::snprintf(temporary_, sizeof(temporary_), "%s", resolved_);
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ = open(dirname(temporary_), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  temporary_[0] = '\0';
#endif
  return descriptor_ >= 0 ? Status() : TakeTemporaryName(diagnostic);
}

// Links the open file to it, or else opens a new one.
Status AtomicFile::TakeTemporaryName(Diagnostic& diagnostic) {
  char own[32];
  std::snprintf(own, sizeof(own), "/proc/self/fd/%d", descriptor_);
  for (int attempt = 0;; ++attempt) {
    std::snprintf(temporary_, sizeof(temporary_), "%s.%d-%d.part", resolved_, getpid(), attempt);
    if (descriptor_ >= 0) {
      if (linkat(AT_FDCWD, own, AT_FDCWD, temporary_, AT_SYMLINK_FOLLOW) == 0) return {};
    } else {
      descriptor_ = open(temporary_, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (descriptor_ >= 0) return {};
    }
    temporary_[0] = '\0';
    if (errno != EEXIST) return Fail(diagnostic);
  }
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
  if (resolved_[0] == '\0') return {};
  if (fsync(descriptor_) != 0) return Fail(diagnostic);
  if (temporary_[0] == '\0') TALLOW_TRY(TakeTemporaryName(diagnostic));
  if (rename(temporary_, resolved_) != 0) return Fail(diagnostic);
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
