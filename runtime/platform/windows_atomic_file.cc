#ifdef _WIN32

#include "runtime/platform/windows_support.h"
// This needs windows.h.
#include <aclapi.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "runtime/platform/atomic_file.h"

namespace tallow {
namespace {

// For a file that does not exist yet. Its process may change its own folder before it is whole.
bool Absolute(const char* path, os::Path& result) {
  return os::Check(WideCharToMultiByte(CP_UTF8, 0, os::WidePath(path).data(), -1, result,
                                       sizeof(result), nullptr, nullptr) != 0);
}

}  // namespace

Status AtomicFile::Open(const char* path, Diagnostic& diagnostic, os::Access access) {
  path_ = path;
  os::WidePath wide(path);
  errno = ENOENT;
  if (wide.data()[0] == L'\0') return Fail(diagnostic);
  os::FileInfo old = {};
  // A device or a pipe must be written to, not replaced. To ask about a pipe would use it up.
  const bool is_device = std::wcsncmp(wide.data(), L"\\\\.\\", 4) == 0 && wide.data()[5] != L':';
  if (is_device) {
    descriptor_ =
        os::DescriptorOf(CreateFileW(wide.data(), GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                                     nullptr, OPEN_EXISTING, 0, nullptr));
    return descriptor_ >= 0 ? Status() : Fail(diagnostic);
  }
  const bool replaces = os::Describe(path, &old);
  errno = EISDIR;
  if (old.kind == os::FileInfo::kFolder) return Fail(diagnostic);
  // Through a symbolic link, it is the target that gets replaced.
  if (!(replaces ? os::FullPath(path, resolved_) : Absolute(path, resolved_)))
    return Fail(diagnostic);

  os::OwnerOnly owner;
  SECURITY_ATTRIBUTES usual = {sizeof(usual), nullptr, FALSE};
  errno = ENOMEM;
  if (owner.attributes.lpSecurityDescriptor == nullptr) return Fail(diagnostic);
  // If the old permissions cannot be read, the file stays private.
  const bool is_usual =
      access == os::Access::kUsual &&
      (!replaces ||
       GetNamedSecurityInfoW(wide.data(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr,
                             nullptr, nullptr, nullptr, &usual.lpSecurityDescriptor) == 0);
  const bool is_open = TakeTemporaryName([&] {
    descriptor_ = os::DescriptorOf(CreateFileW(os::WidePath(temporary_).data(), GENERIC_WRITE, 0,
                                               is_usual ? &usual : &owner.attributes, CREATE_NEW,
                                               FILE_ATTRIBUTE_NORMAL, nullptr));
    return descriptor_ >= 0;
  });
  LocalFree(usual.lpSecurityDescriptor);
  return is_open ? Status() : Fail(diagnostic);
}

Status AtomicFile::Write(Bytes bytes, Diagnostic& diagnostic) {
  constexpr size_t kMostAtOnce = size_t{16} << 20;  // more may fail on a network's drive
  for (size_t done = 0; done < bytes.size();) {
    DWORD written = 0;
    const auto count = static_cast<DWORD>(std::min(bytes.size() - done, kMostAtOnce));
    if (!os::Check(WriteFile(os::HandleOf(descriptor_), bytes.data() + done, count, &written,
                             nullptr) != 0))
      return Fail(diagnostic);
    done += written;
  }
  return {};
}

Status AtomicFile::Finish(Diagnostic& diagnostic) {
  if (resolved_[0] == '\0' || descriptor_ < 0) return {};
  if (!os::Check(FlushFileBuffers(os::HandleOf(descriptor_)) != 0)) return Fail(diagnostic);
  os::Close(std::exchange(descriptor_, -1));
  return {};
}

}  // namespace tallow

#endif
