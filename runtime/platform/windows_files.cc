// Files and folders on Windows 10 and later.
#ifdef _WIN32

#include "runtime/platform/windows_support.h"
// These need windows.h.
#include <fcntl.h>
#include <io.h>
#include <sddl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace tallow::os {
namespace {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
// Windows counts tenths of a microsecond from 1601.
constexpr int64_t kTicksTo1970 = 116'444'736'000'000'000;

// A file's times may be anything, so this wraps.
Nanoseconds FromTicks(int64_t ticks) {
  return static_cast<Nanoseconds>((static_cast<uint64_t>(ticks) - kTicksTo1970) * 100);
}

uint64_t Join(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

// It opens folders too.
HANDLE Open(const char* path, DWORD rights, DWORD sharing = kShareAll, DWORD flags = 0) {
  return CreateFileW(WidePath(path).data(), rights, sharing, nullptr, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS | flags, nullptr);
}

bool With(HANDLE handle, FunctionRef<bool(HANDLE)> use) {
  if (!Check(handle != INVALID_HANDLE_VALUE)) return false;
  const bool result = Check(use(handle));
  CloseHandle(handle);
  return result;
}

bool DescribeHandle(HANDLE handle, FileInfo* info) {
  *info = {};
  if (GetFileType(handle) != FILE_TYPE_DISK) return true;
  BY_HANDLE_FILE_INFORMATION own;
  FILE_BASIC_INFO times;
  if (GetFileInformationByHandle(handle, &own) == 0 ||
      GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof(times)) == 0)
    return false;
  *info = {
      (own.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileInfo::kFolder : FileInfo::kFile,
      own.dwVolumeSerialNumber,
      Join(own.nFileIndexHigh, own.nFileIndexLow),
      Join(own.nFileSizeHigh, own.nFileSizeLow),
      own.nNumberOfLinks,
      FromTicks(times.LastAccessTime.QuadPart),
      FromTicks(times.LastWriteTime.QuadPart),
      FromTicks(times.ChangeTime.QuadPart)};
  return true;
}

bool ToUtf8(const wchar_t* wide, Path& text) {
  return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof(text), nullptr, nullptr) != 0;
}

// NTFS can do this in one step, even to a file that is open, since Windows 10 1709.
bool RenameAsPosix(const char* from, const char* to) {
  constexpr auto kRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceAsPosix = 3;
  struct {
    DWORD flags;
    HANDLE folder;
    DWORD name_bytes;
    WidePath name;
  } request = {kReplaceAsPosix, nullptr, 0, WidePath(to)};
  request.name_bytes = static_cast<DWORD>(std::wcslen(request.name.data()) * sizeof(wchar_t));
  return With(Open(from, DELETE, kShareAll, FILE_FLAG_OPEN_REPARSE_POINT), [&](HANDLE file) {
    return SetFileInformationByHandle(file, kRenameInfoEx, &request, sizeof(request)) != 0;
  });
}

bool Move(const char* from, const char* to, DWORD flags = 0) {
  return Check(MoveFileExW(WidePath(from).data(), WidePath(to).data(), flags) != 0);
}

// Elsewhere a file that is open cannot be replaced, but it can be moved out of the way.
bool RenameInTwoSteps(const char* from, const char* to) {
  FileInfo info = {};
  if (!Describe(to, &info) || info.kind != FileInfo::kFile) return Check(false);
  char old[kPathBytes + 32];
  std::snprintf(old, sizeof(old), "%s.%llx.old", to, static_cast<unsigned long long>(info.number));
  if (!Move(to, old)) return false;
  const bool is_moved = Move(from, to);
  const int error = errno;
  is_moved ? Remove(old) : Move(old, to);
  errno = error;
  return is_moved;
}

}  // namespace

bool Check(bool result) {
  if (result) return true;
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
      errno = ENOENT;
      break;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
      errno = EACCES;
      break;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
      errno = EBUSY;
      break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      errno = EEXIST;
      break;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
      errno = ENOMEM;
      break;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      errno = ENOSPC;
      break;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER:
      errno = ENAMETOOLONG;
      break;
    case ERROR_BROKEN_PIPE:
      errno = EPIPE;
      break;
    default:
      errno = EIO;
  }
  return false;
}

int DescriptorOf(HANDLE handle) {
  if (!Check(handle != INVALID_HANDLE_VALUE)) return -1;
  const int descriptor = _open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_NOINHERIT);
  if (descriptor < 0) CloseHandle(handle);
  return descriptor;
}

HANDLE HandleOf(int descriptor) {
  const LenientArguments lenient;
  return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
}

OwnerOnly::OwnerOnly() {
  ConvertStringSecurityDescriptorToSecurityDescriptorW(L"D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)",
                                                       SDDL_REVISION_1,
                                                       &attributes.lpSecurityDescriptor, nullptr);
}

OwnerOnly::~OwnerOnly() { LocalFree(attributes.lpSecurityDescriptor); }

// It keeps others from writing to the file while it is open, unless one of them was first.
int OpenToRead(const char* path, Reading /*reading*/) {
  HANDLE handle = Open(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE);
  if (handle == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION)
    handle = Open(path, GENERIC_READ);
  return DescriptorOf(handle);
}

int Duplicate(int descriptor) {
  HANDLE copy = nullptr;
  const bool is_copied =
      DuplicateHandle(GetCurrentProcess(), HandleOf(descriptor), GetCurrentProcess(), &copy, 0,
                      FALSE, DUPLICATE_SAME_ACCESS) != 0;
  return Check(is_copied) ? DescriptorOf(copy) : -1;
}

void Close(int descriptor) { _close(descriptor); }

bool ReadAll(int descriptor, Span<uint8_t> bytes) {
  DWORD count = 0;
  return Check(ReadFile(HandleOf(descriptor), bytes.data(), static_cast<DWORD>(bytes.size()),
                        &count, nullptr) != 0) &&
         count == bytes.size();
}

bool Describe(int descriptor, FileInfo* info) {
  const HANDLE handle = HandleOf(descriptor);
  return handle != INVALID_HANDLE_VALUE && Check(DescribeHandle(handle, info));
}

bool Describe(const char* path, FileInfo* info) {
  return With(Open(path, FILE_READ_ATTRIBUTES),
              [&](HANDLE file) { return DescribeHandle(file, info); });
}

bool FullPath(const char* path, Path& full) {
  WidePath wide(path);
  const bool exists = With(Open(path, FILE_READ_ATTRIBUTES), [&](HANDLE file) {
    // Some drives, such as those in memory, cannot answer, and have no links either.
    wchar_t real[kPathBytes];
    if (GetFinalPathNameByHandleW(file, real, kPathBytes, 0) - 1 < kPathBytes - 1)
      std::wcscpy(wide.data(), real);
    return true;
  });
  if (!exists) return false;
  wchar_t* start = wide.data();
  if (std::wcsncmp(start, L"\\\\?\\UNC\\", 8) == 0) {
    *(start += 6) = L'\\';
  } else if (start[5] == L':') {
    start += 4;
  }
  if (!Check(ToUtf8(start, full))) return false;
  std::replace(full, full + std::strlen(full), '\\', '/');
  return true;
}

bool MakeFolder(const char* path, Access access) {
  OwnerOnly owner;
  errno = ENOMEM;
  if (owner.attributes.lpSecurityDescriptor == nullptr) return false;
  const auto make = [&](const wchar_t* folder) {
    return Check(
        CreateDirectoryW(folder, access == Access::kOwnerOnly ? &owner.attributes : nullptr) != 0);
  };
  WidePath wide(path);
  // The first parts name the drive, and those that follow may be there already.
  for (wchar_t* at = wide.data(); *at != L'\0'; ++at) {
    if (*at != L'\\') continue;
    *at = L'\0';
    make(wide.data());
    *at = L'\\';
  }
  if (make(wide.data())) return true;
  const int error = errno;
  FileInfo info = {};
  errno = Describe(path, &info) ? ENOTDIR : error;
  return info.kind == FileInfo::kFolder;
}

bool ListFolder(const char* path, FunctionRef<void(const char*)> visit) {
  char pattern[kPathBytes + 2];
  std::snprintf(pattern, sizeof(pattern), "%s/*", path);
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW(WidePath(pattern).data(), &entry);
  if (!Check(search != INVALID_HANDLE_VALUE)) return false;
  do {
    if (Path name; ToUtf8(entry.cFileName, name)) visit(name);
  } while (FindNextFileW(search, &entry) != 0);
  FindClose(search);
  return true;
}

bool Link(const char* path, const char* other_name) {
  return Check(CreateHardLinkW(WidePath(other_name).data(), WidePath(path).data(), nullptr) != 0);
}

bool Rename(const char* from, const char* to) {
  return RenameAsPosix(from, to) || Move(from, to, MOVEFILE_REPLACE_EXISTING) ||
         ((errno == EACCES || errno == EBUSY) && RenameInTwoSteps(from, to));
}

// DeleteFile may refuse a file that is mapped. That one then goes once it is closed.
bool Remove(const char* path) {
  return Check(DeleteFileW(WidePath(path).data()) != 0) ||
         (errno != ENOENT && With(CreateFileW(WidePath(path).data(), DELETE, kShareAll, nullptr,
                                              OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, nullptr),
                                  [](HANDLE) { return true; }));
}

Nanoseconds FileClock() {
  FILETIME now;
  GetSystemTimeAsFileTime(&now);
  return FromTicks(static_cast<int64_t>(Join(now.dwHighDateTime, now.dwLowDateTime)));
}

void SetTimeOfWriting(const char* path, Nanoseconds time) {
  const auto ticks = static_cast<uint64_t>(time / 100 + kTicksTo1970);
  const FILETIME written = {static_cast<DWORD>(ticks), static_cast<DWORD>(ticks >> 32)};
  With(Open(path, FILE_WRITE_ATTRIBUTES),
       [&](HANDLE file) { return SetFileTime(file, nullptr, nullptr, &written) != 0; });
}

}  // namespace tallow::os

#endif
