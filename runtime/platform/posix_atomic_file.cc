#ifndef _WIN32

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/platform/atomic_file.h"

namespace tallow {
namespace {

// Each of these may fail, as on a file system without owners, and then leaves the file private.
void TakeOverAccess(int descriptor, const struct stat& old) {
  const bool keeps_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                           fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
  fchmod(descriptor, old.st_mode & (keeps_group ? 0777 : 0707));
}

// To a file that does not exist yet. False if the links run in a circle, or the path is too long.
bool FollowLinks(const char* path, os::Path& result) {
  constexpr int kMostLinks = 40;
  os::Path link;
  for (int i = 0; i < kMostLinks; ++i) {
    const char* slash = i > 0 && path[0] != '/' ? std::strrchr(result, '/') : nullptr;
    const size_t folder = slash != nullptr ? slash + 1 - result : 0;
    const size_t bytes = std::strlen(path) + 1;
    errno = ENAMETOOLONG;
    if (folder + bytes > sizeof(result)) return false;
    std::memcpy(result + folder, path, bytes);
    const ssize_t length = readlink(result, link, sizeof(link) - 1);
    if (length < 0) return true;
    link[length] = '\0';
    path = link;
  }
  errno = ELOOP;
  return false;
}

}  // namespace

Status AtomicFile::Open(const char* path, Diagnostic& diagnostic, os::Access access) {
  path_ = path;
  errno = ENOENT;
  if (path[0] == '\0') return Fail(diagnostic);
  struct stat old = {};
  const bool replaces = stat(path, &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    // A device or a pipe must be written to, not replaced.
    descriptor_ = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor_ >= 0 ? Status() : Fail(diagnostic);
  }
  // Through a symbolic link, it is the target that gets replaced.
  if (!os::FullPath(path, resolved_) && !FollowLinks(path, resolved_)) return Fail(diagnostic);
  const unsigned mode = replaces || access == os::Access::kOwnerOnly ? 0600 : 0666;
  // Where it can, the file has no name until it is whole, so that a kill leaves nothing behind.
  // Android does not let apps give it one.
#if defined(__linux__) && !defined(__ANDROID__)
  std::snprintf(temporary_, sizeof(temporary_), "%s", resolved_);
  if (::access("/proc/self/fd", X_OK) == 0)
    descriptor_ = open(dirname(temporary_), O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
  temporary_[0] = '\0';
#endif
  if (descriptor_ < 0 && !OpenNamed(mode)) return Fail(diagnostic);
  if (replaces && access == os::Access::kUsual) TakeOverAccess(descriptor_, old);
  return {};
}

bool AtomicFile::OpenNamed(unsigned mode) {
  return TakeTemporaryName([&] {
    descriptor_ = open(temporary_, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor_ >= 0;
  });
}

// For where links are forbidden, as by SELinux in adb's shell.
Status AtomicFile::CopyToNamedFile(Diagnostic& diagnostic) {
  AtomicFile nameless;  // which closes it
  nameless.descriptor_ = std::exchange(descriptor_, -1);
  struct stat info = {};
  if (fstat(nameless.descriptor_, &info) != 0 || !OpenNamed(0600)) return Fail(diagnostic);
  TakeOverAccess(descriptor_, info);
  uint8_t buffer[16 << 10];
  for (off_t done = 0; done < info.st_size;) {
    const ssize_t count = pread(nameless.descriptor_, buffer, sizeof(buffer), done);
    if (count <= 0) return Fail(diagnostic);
    TALLOW_TRY(Write({buffer, static_cast<size_t>(count)}, diagnostic));
    done += count;
  }
  return fsync(descriptor_) == 0 ? Status() : Fail(diagnostic);
}

Status AtomicFile::Write(Bytes bytes, Diagnostic& diagnostic) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written = write(descriptor_, bytes.data() + done, bytes.size() - done);
    if (written < 0 && errno != EINTR) return Fail(diagnostic);
    if (written > 0) done += written;
  }
  return {};
}

Status AtomicFile::Finish(Diagnostic& diagnostic) {
  if (resolved_[0] == '\0' || descriptor_ < 0) return {};
  if (fsync(descriptor_) != 0) return Fail(diagnostic);
  char own[32];
  std::snprintf(own, sizeof(own), "/proc/self/fd/%d", descriptor_);
  const auto link = [&] {
    return linkat(AT_FDCWD, own, AT_FDCWD, temporary_, AT_SYMLINK_FOLLOW) == 0;
  };
  if (temporary_[0] == '\0' && !TakeTemporaryName(link)) TALLOW_TRY(CopyToNamedFile(diagnostic));
  close(std::exchange(descriptor_, -1));
  return {};
}

}  // namespace tallow

#endif
