// The C library's streams and calendar, where systems differ. It needs nothing linked.
#pragma once

#include <cstdio>
#include <ctime>
#include <memory>
#include <optional>
#include <string>

#include "runtime/core/span.h"
#include "runtime/platform/windows_support.h"

namespace tallow::os {

using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

// To read bytes from a file or a pipe. Null if it fails, with errno set.
inline Stream OpenStream(const char* path) {
#ifdef _WIN32
  return {_wfopen(WidePath(path).data(), L"rbN"), std::fclose};
#else
  return {std::fopen(path, "rb"), std::fclose};
#endif
}

// Stops once it has more than `most` bytes. None if it fails, with errno set.
inline std::optional<std::string> ReadStream(const char* path, size_t most = SIZE_MAX) {
  const Stream file = OpenStream(path);
  if (file == nullptr) return std::nullopt;
  std::string bytes;
  while (std::feof(file.get()) == 0 && bytes.size() <= most) {
    char block[4096];
    bytes.append(block, std::fread(block, 1, sizeof(block), file.get()));
    if (std::ferror(file.get()) != 0) return std::nullopt;
  }
  return bytes;
}

inline std::tm LocalTime(std::time_t time) {
  std::tm local = {};
#ifdef _WIN32
  localtime_s(&local, &time);
#else
  localtime_r(&time, &local);
#endif
  return local;
}

// As strftime. It gives 0 for a format that the system does not know.
inline size_t FormatTime(Span<char> text, const char* format, const std::tm& time) {
#ifdef _WIN32
  const LenientArguments lenient;
#endif
  return std::strftime(text.data(), text.size(), format, &time);
}

}  // namespace tallow::os
