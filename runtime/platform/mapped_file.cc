#include "runtime/platform/mapped_file.h"

#include <cerrno>
#include <cstring>

#include "runtime/platform/file_watch.h"

namespace tallow {
namespace {

void Advise(Bytes file, Bytes part, os::Advice advice) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(file.data());
  if (!FitsWithin(offset, part.size(), file.size())) return;
  const size_t into_page = offset % os::MappingUnit();
  os::Advise({part.data() - into_page, part.size() + into_page}, advice);
}

}  // namespace

MappedFile::~MappedFile() {
  if (!pages_.empty()) os::Unmap(pages_);
}

Status MappedFile::Open(const char* path, Diagnostic& diagnostic) {
  const int descriptor = os::OpenToRead(path);
  if (descriptor < 0) {
    return TALLOW_FAIL(diagnostic, kFileAccess, "cannot open '{}': {}", path, std::strerror(errno));
  }
  os::FileInfo info = {};
  Status status;
  if (!os::Describe(descriptor, &info) || info.kind != os::FileInfo::kFile) {
    status = TALLOW_FAIL(diagnostic, kFileAccess,
                         "cannot read '{}'" TALLOW_CAUSE("it is a {}, not a file")
                             TALLOW_FIX("give the path of a file"),
                         path, info.kind == os::FileInfo::kFolder ? "folder" : "pipe or a device");
  } else {
    status = Map(descriptor, 0, info.size, path, diagnostic);
  }
  seconds_from_write_to_change_ =
      1e-9 * (static_cast<double>(info.changed) - static_cast<double>(info.written));
  os::Close(descriptor);
  return status;
}

Status MappedFile::OpenPart(int descriptor, uint64_t offset, uint64_t length,
                            Diagnostic& diagnostic) {
  os::FileInfo info = {};
  if (!os::Describe(descriptor, &info) || info.kind != os::FileInfo::kFile) {
    return TALLOW_FAIL(diagnostic, kFileAccess,
                       "cannot read the descriptor {}"  //
                       TALLOW_CAUSE("it is closed, or it is not a file") TALLOW_FIX(
                           "keep it open until the model has loaded, or load from a buffer"),
                       descriptor);
  }
  // Reading a mapping past the file's end would crash.
  if (!FitsWithin(offset, length, info.size)) {
    return TALLOW_FAIL(diagnostic, kBadCall, "a file of {} bytes has no {} bytes at the offset {}",
                       info.size, length, offset);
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
  const auto into_page = static_cast<size_t>(offset % os::MappingUnit());
  const auto size = static_cast<size_t>(length + into_page);
  errno = ENOMEM;  // for a file that is larger than the address space
  const uint8_t* address =
      size == length + into_page ? os::Map(descriptor, offset - into_page, size) : nullptr;
  if (address == nullptr) {
    return diagnostic.Fail(errno == ENOMEM ? Error::kOutOfMemory : Error::kFileAccess,
                           "cannot map '{}': {}", name, std::strerror(errno));
  }
  pages_ = {address, size};
  bytes_ = {pages_.data() + into_page, size - into_page};
  return {};
}

void MappedFile::PreferHugePages() const { Advise(pages_, bytes_, os::Advice::kHugePages); }
void MappedFile::Populate(Bytes part) const { Advise(pages_, part, os::Advice::kPopulate); }
void MappedFile::Release(Bytes part) const { Advise(pages_, part, os::Advice::kRelease); }

}  // namespace tallow
