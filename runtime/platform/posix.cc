// What Linux, Android, Apple's systems and Emscripten share.
#ifndef _WIN32

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>

#include "runtime/platform/system.h"

namespace tallow::os {
namespace {

static_assert(PATH_MAX <= kPathBytes, "realpath fills up to PATH_MAX");

// A file's times may be anything, so this wraps.
Nanoseconds Count(const timespec& time) {
  return static_cast<Nanoseconds>(static_cast<uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

bool Translate(int result, const struct stat& own, FileInfo* info) {
  if (result != 0) return false;
#ifdef __APPLE__
  const timespec times[] = {own.st_atimespec, own.st_mtimespec, own.st_ctimespec};
#else
  const timespec times[] = {own.st_atim, own.st_mtim, own.st_ctim};
#endif
  *info = {S_ISREG(own.st_mode)   ? FileInfo::kFile
           : S_ISDIR(own.st_mode) ? FileInfo::kFolder
                                  : FileInfo::kOther,
           static_cast<uint64_t>(own.st_dev),
           own.st_ino,
           static_cast<uint64_t>(own.st_size),
           own.st_nlink,
           Count(times[0]),
           Count(times[1]),
           Count(times[2])};
  return true;
}

void* Find(void* library, const char* name, Span<char> reason) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) std::snprintf(reason.data(), reason.size(), "%s", dlerror());
  return function;
}

}  // namespace

int OpenToRead(const char* path, Reading reading) {
  int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  if (reading == Reading::kPeek) flags |= O_NOFOLLOW;
#ifdef O_NOATIME
  if (reading == Reading::kPeek) flags |= O_NOATIME;
#endif
  return open(path, flags);
}

int Duplicate(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }
void Close(int descriptor) { close(descriptor); }

bool ReadAll(int descriptor, Span<uint8_t> bytes) {
  return read(descriptor, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
}

bool Describe(int descriptor, FileInfo* info) {
  struct stat own = {};
  return Translate(fstat(descriptor, &own), own, info);
}

bool Describe(const char* path, FileInfo* info) {
  struct stat own = {};
  return Translate(stat(path, &own), own, info);
}

bool FullPath(const char* path, Path& full) { return realpath(path, full) != nullptr; }

bool MakeFolder(const char* path, Access access) {
  const mode_t mode = access == Access::kOwnerOnly ? 0700 : 0777;
  Path part = {};
  FileInfo info = {};
  for (size_t i = 0; path[i] != '\0' && i + 1 < sizeof(part); ++i) {
    part[i] = path[i];
    const bool is_whole_name = path[i + 1] == '/' || path[i + 1] == '\0';
    if (is_whole_name && !Describe(part, &info) && mkdir(part, mode) != 0 && errno != EEXIST)
      return false;
  }
  if (!Describe(path, &info)) return false;
  errno = ENOTDIR;
  return info.kind == FileInfo::kFolder;
}

bool ListFolder(const char* path, FunctionRef<void(const char*)> visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path), closedir);
  if (folder == nullptr) return false;
  while (const dirent* entry = readdir(folder.get())) visit(entry->d_name);
  return true;
}

bool Link(const char* path, const char* other_name) { return link(path, other_name) == 0; }
bool Rename(const char* from, const char* to) { return std::rename(from, to) == 0; }
bool Remove(const char* path) { return unlink(path) == 0; }

Nanoseconds FileClock() {
  timespec now = {};
#ifdef __linux__
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
#else
  clock_gettime(CLOCK_REALTIME, &now);
#endif
  return Count(now);
}

void SetTimeOfWriting(const char* path, Nanoseconds time) {
  timespec times[2] = {{0, UTIME_OMIT}, {}};
  times[1].tv_sec = static_cast<time_t>(time / kSecond);
  times[1].tv_nsec = static_cast<int32_t>(time % kSecond);
  utimensat(AT_FDCWD, path, times, 0);
}

size_t MappingUnit() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

const uint8_t* Map(int descriptor, uint64_t offset, size_t bytes) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset));
  return pages != MAP_FAILED ? static_cast<const uint8_t*>(pages) : nullptr;
}

void Unmap(Bytes pages) { munmap(const_cast<uint8_t*>(pages.data()), pages.size()); }

void* AllocateAligned(size_t alignment, size_t bytes) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void FreeAligned(void* memory) { std::free(memory); }

int ProcessId() { return getpid(); }

void* FindInLibrary(const char* path, const char* name, Span<char> reason) {
  // Without a slash, dlopen would search the system's folders.
  Path explicit_path;
  std::snprintf(explicit_path, sizeof(explicit_path), "%s%s",
                std::strchr(path, '/') != nullptr ? "" : "./", path);
  return Find(dlopen(explicit_path, RTLD_NOW | RTLD_LOCAL), name, reason);
}

void* FindInOwnLibrary(const char* library, const char* name, Span<char> reason) {
#ifdef __EMSCRIPTEN__
  std::snprintf(reason.data(), reason.size(), "WebAssembly cannot load %s for %s", library, name);
  return nullptr;
#else
#ifdef __APPLE__
  constexpr const char* kSuffix = "dylib";
#else
  constexpr const char* kSuffix = "so";
#endif
  Dl_info own = {};
  dladdr(reinterpret_cast<void*>(&FindInOwnLibrary), &own);
  // A relative path is from a folder that the process may have left.
  const char* full = own.dli_fname != nullptr && own.dli_fname[0] == '/' ? own.dli_fname : "";
  const int folder = *full != '\0' ? static_cast<int>(std::strrchr(full, '/') + 1 - full) : 0;
  Path path;
  std::snprintf(path, sizeof(path), "%.*slib%s.%s", folder, full, library, kSuffix);
  void* found = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return Find(found != nullptr ? found : dlopen(path + folder, RTLD_NOW | RTLD_LOCAL), name,
              reason);
#endif
}

}  // namespace tallow::os

#endif
