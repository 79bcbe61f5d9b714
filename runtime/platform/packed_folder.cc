#include "runtime/platform/packed_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/platform/file_watch.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/packed_file.h"

namespace tallow {
namespace {

constexpr size_t kDigits = 16;
constexpr char kSuffix[] = ".packed";

bool MakeFolder(const char* folder, char (&full)[PATH_MAX]) {
  char part[PATH_MAX] = {};
  for (size_t i = 0; folder[i] != '\0' && i + 1 < sizeof(part); ++i) {
    part[i] = folder[i];
    const bool is_whole_name = folder[i + 1] == '/' || folder[i + 1] == '\0';
    struct stat info = {};
    if (is_whole_name && stat(part, &info) != 0 && mkdir(part, 0700) != 0 && errno != EEXIST)
      return false;
  }
  struct stat info = {};
  if (realpath(folder, full) == nullptr || stat(full, &info) != 0) return false;
  errno = ENOTDIR;
  return S_ISDIR(info.st_mode);
}

bool IsPackedName(const char* name) {
  return std::strspn(name, "0123456789abcdef") == kDigits &&
         std::strcmp(name + kDigits, kSuffix) == 0;
}

struct Neighbour {
  char name[kDigits + sizeof(kSuffix)];
  uint64_t bytes;
  double last_use;
  bool is_earlier_version;
};

bool Describe(const char* path, uint64_t origin, Neighbour* file) {
  struct stat info = {};
  if (lstat(path, &info) != 0 || !S_ISREG(info.st_mode)) return false;
  const timespec change = TimeOfChange(info);
  file->bytes = info.st_size;
  file->last_use =
      std::max(static_cast<double>(info.st_atime),
               static_cast<double>(change.tv_sec) + 1e-9 * static_cast<double>(change.tv_nsec));
#ifdef O_NOATIME
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOATIME);  // this look is no use of it
#else
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
#endif
  if (descriptor < 0) return false;
  PackedHeader header = {};
  file->is_earlier_version =
      origin != 0 && read(descriptor, &header, sizeof(header)) > 0 && header.origin.path == origin;
  close(descriptor);
  return true;
}

}  // namespace

bool FindPackedFile(const char* folder, uint64_t model, char (&path)[PATH_MAX]) {
  char full[PATH_MAX];
  if (!MakeFolder(folder, full)) return false;
  errno = ENAMETOOLONG;
  return std::snprintf(path, sizeof(path), "%s/%016" PRIx64 "%s", full, model, kSuffix) < PATH_MAX;
}

void TrimPackedFolder(const char* path, uint64_t origin, uint64_t most_bytes) {
  char other[PATH_MAX];
  std::snprintf(other, sizeof(other), "%s", path);
  char* name = std::strrchr(other, '/') + 1;
  const char* own_name = path + (name - other);
  *name = '\0';
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(other), closedir);
  if (folder == nullptr) return;
  size_t count = 0;
  while (readdir(folder.get()) != nullptr) ++count;
  Array<Neighbour> files;
  if (Diagnostic ignored; !files.Reset(Heap(), count, ignored).ok()) return;
  rewinddir(folder.get());
  count = 0;
  uint64_t kept_bytes = 0;
  while (const dirent* entry = readdir(folder.get())) {
    if (count == files.size() || !IsPackedName(entry->d_name)) continue;
    Neighbour& file = files[count];
    std::memcpy(file.name, entry->d_name, sizeof(file.name));
    std::memcpy(name, file.name, sizeof(file.name));
    if (!Describe(other, origin, &file)) continue;
    if (std::strcmp(name, own_name) == 0) {
      kept_bytes = file.bytes;
    } else {
      ++count;
    }
  }
  const Span<Neighbour> others(files.data(), count);
  std::sort(others.begin(), others.end(),
            [](const Neighbour& a, const Neighbour& b) { return a.last_use > b.last_use; });
  int versions = 0;
  for (const Neighbour& file : others) {
    const bool is_outdated = file.is_earlier_version && ++versions > 1;
    if (!is_outdated) kept_bytes += file.bytes;
    if (!is_outdated && kept_bytes <= most_bytes) continue;
    std::memcpy(name, file.name, sizeof(file.name));
    unlink(other);
  }
}

}  // namespace tallow
