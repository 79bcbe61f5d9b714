#include "runtime/platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "runtime/platform/file_watch.h"

namespace tallow {
namespace {

double SecondsFromWriteToChange(const struct stat& info) {
  const timespec write = TimeOfWriting(info);
  const timespec change = TimeOfChange(info);
  return std::difftime(change.tv_sec, write.tv_sec) +
         1e-9 * static_cast<double>(change.tv_nsec - write.tv_nsec);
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
  if (!pages_.empty()) munmap(const_cast<uint8_t*>(pages_.data()), pages_.size());
}

Status MappedFile::Open(const char* path, Diagnostic& diagnostic) {
  // O_NONBLOCK keeps a named pipe from hanging the caller.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return TALLOW_FAIL(diagnostic, kFileAccess, "cannot open '{}': {}", path, std::strerror(errno));
  }
  struct stat info = {};
  Status status;
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
    status = TALLOW_FAIL(diagnostic, kFileAccess,
                         "cannot read '{}'" TALLOW_CAUSE("it is a {}, not a file")
                             TALLOW_FIX("give the path of a file"),
                         path, S_ISDIR(info.st_mode) ? "folder" : "pipe or a device");
  } else {
    status = Map(descriptor, 0, info.st_size, path, diagnostic);
  }
  seconds_from_write_to_change_ = SecondsFromWriteToChange(info);
  close(descriptor);
  return status;
}

Status MappedFile::OpenPart(int descriptor, uint64_t offset, uint64_t length,
                            Diagnostic& diagnostic) {
  struct stat info = {};
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
    return TALLOW_FAIL(diagnostic, kFileAccess,
                       "cannot read the descriptor {}"  //
                       TALLOW_CAUSE("it is closed, or it is not a file") TALLOW_FIX(
                           "keep it open until the model has loaded, or load from a buffer"),
                       descriptor);
  }
  // Reading a mapping past the file's end would crash.
  if (!FitsWithin(offset, length, info.st_size)) {
    return TALLOW_FAIL(diagnostic, kBadCall, "a file of {} bytes has no {} bytes at the offset {}",
                       info.st_size, length, offset);
  }
  if (offset % 4 != 0) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "the model's offset, {}, is not a multiple of 4"  //
                       TALLOW_CAUSE("weights are used where they lie")
                           TALLOW_FIX("align the archive, as zipalign does for an APK"),
                       offset);
  }
  return Map(descriptor, offset, length, "the descriptor", diagnostic);
}

Status MappedFile::Map(int descriptor, uint64_t offset, uint64_t length, const char* name,
                       Diagnostic& diagnostic) {
  if (length == 0) return {};
  if (watch_ != nullptr && !watch_->Start(descriptor, offset, length)) {
    return TALLOW_FAIL(diagnostic, kFileAccess,
                       "cannot keep '{}' open: {}"  //
                       TALLOW_CAUSE("a program holds a descriptor, to notice writes to its file")
                           TALLOW_FIX("free other programs, or raise the limit on open files"),
                       name, std::strerror(errno));
  }
  const auto into_page = static_cast<size_t>(offset % sysconf(_SC_PAGESIZE));
  const auto size = static_cast<size_t>(length + into_page);
  errno = ENOMEM;  // for a file that is larger than the address space
  void* address = size != length + into_page
                      ? MAP_FAILED
                      : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor,
                             static_cast<off_t>(offset - into_page));
  if (address == MAP_FAILED) {
    return diagnostic.Fail(errno == ENOMEM ? Error::kOutOfMemory : Error::kFileAccess,
                           "cannot map '{}': {}", name, std::strerror(errno));
  }
  pages_ = {static_cast<const uint8_t*>(address), size};
  bytes_ = {pages_.data() + into_page, size - into_page};
  return {};
}

void MappedFile::PreferHugePages() const {
#ifdef MADV_HUGEPAGE
  Advise(pages_, bytes_, MADV_HUGEPAGE);
#endif
}

void MappedFile::Populate([[maybe_unused]] Bytes part) const {
#ifdef MADV_POPULATE_READ
  Advise(pages_, part, MADV_POPULATE_READ);
#endif
}

void MappedFile::Release(Bytes part) const { Advise(pages_, part, MADV_DONTNEED); }

}  // namespace tallow
