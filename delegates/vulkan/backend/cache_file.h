// The file that keeps a device's pipelines and verdicts: a header, the verdicts, and the driver's
// own bytes.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/core/span.h"

namespace tallow::vulkan {

struct CacheContents {
  static constexpr size_t kMostVerdicts = 1 << 16;
  static constexpr size_t kMostPipelineBytes = 64 << 20;

  // Nothing, unless the file is whole, within the limits, and written for this identity. Some
  // drivers trust the bytes that they are given.
  static std::optional<CacheContents> Read(Bytes file, uint64_t identity);
  // It leaves out what would pass a limit.
  std::vector<uint8_t> Write(uint64_t identity) const;

  std::map<uint64_t, bool> verdicts;
  Bytes pipelines;
};

}  // namespace tallow::vulkan
