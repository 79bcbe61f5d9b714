#include "runtime/platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>

namespace tallow {
namespace {

double SecondsFromWriteToChange(const struct stat& info) {
#ifdef __APPLE__
  const timespec write = info.st_mtimespec, change = info.st_ctimespec;
#else
  const timespec write = info.st_mtim, change = info.st_ctim;
#endif
  return std::difftime(change.tv_sec, write.tv_sec) +
         1e-9 * static_cast<double>(change.tv_nsec - write.tv_nsec);
}

Status Map(int descriptor, const char* path, Diagnostic& diagnostic, struct stat& info,
           Bytes* bytes) {
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
    return TALLOW_FAIL(diagnostic, kFileAccess,
                       "cannot read '{}'" TALLOW_CAUSE("it is a {}, not a file")
                           TALLOW_FIX("give the path of a file"),
                       path, S_ISDIR(info.st_mode) ? "folder" : "pipe or a device");
  }
  if (info.st_size == 0) return {};
  const auto size = static_cast<size_t>(info.st_size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory, "cannot map '{}': {}", path, std::strerror(errno));
  }
  *bytes = {static_cast<const uint8_t*>(address), size};
  return {};
}

void Advise(Bytes file, Bytes part, int advice) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(file.data());
  if (!FitsWithin(offset, part.size(), file.size())) return;
  const size_t into_page = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<uint8_t*>(part.data()) - into_page, part.size() + into_page, advice);
}

}  // namespace

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<uint8_t*>(bytes_.data()), bytes_.size());
}

Status MappedFile::Open(const char* path, Diagnostic& diagnostic) {
  // O_NONBLOCK keeps a named pipe from hanging the caller.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return TALLOW_FAIL(diagnostic, kFileAccess, "cannot open '{}': {}", path, std::strerror(errno));
  }
  struct stat info = {};
  const Status status = Map(descriptor, path, diagnostic, info, &bytes_);
  seconds_from_write_to_change_ = SecondsFromWriteToChange(info);
  close(descriptor);
  return status;
}

void MappedFile::PreferHugePages() const {
#ifdef MADV_HUGEPAGE
  Advise(bytes_, bytes_, MADV_HUGEPAGE);
#endif
}

void MappedFile::Populate([[maybe_unused]] Bytes part) const {
#ifdef MADV_POPULATE_READ
  Advise(bytes_, part, MADV_POPULATE_READ);
#endif
}

void MappedFile::Release(Bytes part) const { Advise(bytes_, part, MADV_DONTNEED); }

}  // namespace tallow
