#include "runtime/platform/packed_folder.h"

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "runtime/platform/heap.h"
#include "runtime/platform/packed_file.h"

namespace tallow {
namespace {

constexpr size_t kDigits = 16;
constexpr char kSuffix[] = ".packed";

bool IsPackedName(const char* name) {
  return std::strspn(name, "0123456789abcdef") == kDigits &&
         std::strcmp(name + kDigits, kSuffix) == 0;
}

struct Neighbour {
  char name[kDigits + sizeof(kSuffix)];
  uint64_t bytes;
  os::Nanoseconds last_use;
  bool is_earlier_version;
};

bool Describe(const char* path, uint64_t origin, Neighbour* file) {
  const int descriptor = os::OpenToRead(path, os::Reading::kPeek);
  if (descriptor < 0) return false;
  os::FileInfo info = {};
  const bool is_file = os::Describe(descriptor, &info) && info.kind == os::FileInfo::kFile;
  file->bytes = info.size;
  file->last_use = std::max(info.read, info.changed);
  PackedHeader header = {};
  file->is_earlier_version =
      is_file && origin != 0 &&
      os::ReadAll(descriptor, {reinterpret_cast<uint8_t*>(&header), sizeof(header)}) &&
      header.origin.path == origin;
  os::Close(descriptor);
  return is_file;
}

}  // namespace

bool FindPackedFile(const char* folder, uint64_t model, os::Path& path) {
  os::Path full;
  if (!os::MakeFolder(folder, os::Access::kOwnerOnly) || !os::FullPath(folder, full)) return false;
  errno = ENAMETOOLONG;
  return std::snprintf(path, sizeof(path), "%s/%016" PRIx64 "%s", full, model, kSuffix) <
         static_cast<int>(sizeof(path));
}

void TrimPackedFolder(const char* path, uint64_t origin, uint64_t most_bytes) {
  os::Path other;
  std::snprintf(other, sizeof(other), "%s", path);
  char* name = std::strrchr(other, '/') + 1;
  const char* own_name = path + (name - other);
  *name = '\0';
  size_t count = 0;
  os::ListFolder(other, [&](const char* /*name*/) { ++count; });
  Array<Neighbour> files;
  if (Diagnostic ignored; !files.Reset(Heap(), count, ignored).ok()) return;
  count = 0;
  uint64_t kept_bytes = 0;
  os::ListFolder(other, [&](const char* entry) {
    if (count == files.size() || !IsPackedName(entry)) return;
    Neighbour& file = files[count];
    std::memcpy(file.name, entry, sizeof(file.name));
    std::memcpy(name, file.name, sizeof(file.name));
    if (!Describe(other, origin, &file)) return;
    if (std::strcmp(name, own_name) == 0) {
      kept_bytes = file.bytes;
    } else {
      ++count;
    }
  });
  const Span<Neighbour> others(files.data(), count);
  std::sort(others.begin(), others.end(),
            [](const Neighbour& a, const Neighbour& b) { return a.last_use > b.last_use; });
  int versions = 0;
  for (const Neighbour& file : others) {
    const bool is_outdated = file.is_earlier_version && ++versions > 1;
    if (!is_outdated) kept_bytes += file.bytes;
    if (!is_outdated && kept_bytes <= most_bytes) continue;
    std::memcpy(name, file.name, sizeof(file.name));
    os::Remove(other);
  }
}

}  // namespace tallow
