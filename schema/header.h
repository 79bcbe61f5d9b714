// The fixed bytes at the start of a .tlw file. All numbers in the file are little-endian.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tallow::schema {

// The high bit and the line endings show a file that was transferred as text.
inline constexpr uint8_t kMagic[8] = {0x89, 'T', 'L', 'W', '\r', '\n', 0x1a, '\n'};
// The newest that this Tallow reads. A file states the oldest version that can read it.
inline constexpr uint32_t kFormatVersion = 3;

// No checksum covers the header, and one flipped bit makes a 3 of a 1.
constexpr uint32_t VersionCheck(uint32_t version) { return version < 3 ? 0 : ~version; }

// Of each section, and of each constant in it.
inline constexpr size_t kAlignment = 64;

// In file order. The first two hold 8-byte numbers, and a loader copies them when the file lies at
// an address that is only 4-byte aligned. The others are always used in place.
enum SectionId : uint8_t {
  kProgramSection,
  kWideConstantSection,
  kWeightSection,
  kDebugSection,
  kSectionCount,
};

struct Section {
  uint64_t offset;
  uint64_t bytes;
  uint64_t checksum;  // XXH64, seed 0
};

struct Header {
  uint8_t magic[8];
  uint32_t format_version;
  uint32_t version_check;
  uint64_t file_bytes;
  Section sections[kSectionCount];
};
static_assert(sizeof(Header) == 120);

}  // namespace tallow::schema
