#include "runtime/platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace tallow {
namespace {

Status Map(int descriptor, const char* path, Diagnostic& diagnostic, Bytes* bytes) {
  struct stat info = {};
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
  const Status status = Map(descriptor, path, diagnostic, &bytes_);
  close(descriptor);
  return status;
}

void MappedFile::Populate([[maybe_unused]] Bytes part) const {
#ifdef MADV_POPULATE_READ
  Advise(bytes_, part, MADV_POPULATE_READ);
#endif
}

void MappedFile::Release(Bytes part) const { Advise(bytes_, part, MADV_DONTNEED); }

}  // namespace tallow
