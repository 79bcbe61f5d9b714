#include "runtime/executor/container.h"

#include <cstring>

#include "runtime/core/file_kind.h"
#include "runtime/core/memory.h"

#define XXH_INLINE_ALL
#define XXH_NO_STDLIB
#define XXH_NO_STREAM
#define XXH_NO_XXH3
#include "xxhash.h"

namespace tallow {
namespace {

#ifdef __BYTE_ORDER__
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are used in place");
#endif

Status CheckSection(const Container& container, schema::SectionId id, Diagnostic& diagnostic) {
  if (Checksum(container.sections[id]) == container.checksums[id]) return {};
  constexpr const char* kNames[] = {"program", "constants", "weights", "debug information"};
  return TALLOW_FAIL(diagnostic, kDamagedFile, "the checksum of the model's {} is wrong",
                     kNames[id]);
}

Status RefuseForeignFile([[maybe_unused]] Bytes file, [[maybe_unused]] Diagnostic& diagnostic) {
#ifdef TALLOW_NO_MESSAGES
  return Status(Error::kForeignFile);
#else
  const FileKind kind = IdentifyFile(file);
  return TALLOW_FAIL(diagnostic, kForeignFile,
                     "the model is not a .tlw file" TALLOW_CAUSE("it is {}") TALLOW_FIX("{}"),
                     kind.description,
                     kind.fix != nullptr ? kind.fix
                                         : "save the PyTorch model with torch.export.save, then "
                                           "run: tallow compile model.pt2 -o model.tlw");
#endif
}

}  // namespace

uint64_t Checksum(Bytes bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

Status OpenContainer(Bytes file, Diagnostic& diagnostic, Container* container) {
  if (!IsTallowFile(file)) return RefuseForeignFile(file, diagnostic);
  schema::Header header = {};
  header.file_bytes = sizeof(header);
  if (file.size() >= sizeof(header)) std::memcpy(&header, file.data(), sizeof(header));
  if (header.format_version > schema::kFormatVersion) {
    return TALLOW_FAIL(diagnostic, kNewerFile,
                       "the model has format version {}, and this Tallow reads up to version {}",
                       header.format_version, schema::kFormatVersion);
  }
  if (header.file_bytes > file.size()) {
    return TALLOW_FAIL(diagnostic, kDamagedFile,
                       "the model is truncated: it has {} bytes, and needs at least {}",
                       file.size(), header.file_bytes);
  }
  container->format_version = header.format_version;
  uint64_t previous_end = sizeof(header);
  for (int id = 0; id < schema::kSectionCount; ++id) {
    const schema::Section& section = header.sections[id];
    if (section.offset < previous_end || section.offset % schema::kAlignment != 0 ||
        !FitsWithin(section.offset, section.bytes, header.file_bytes) ||
        !FitsWithin(section.offset + section.bytes, kTensorPadding, header.file_bytes)) {
      return TALLOW_FAIL(diagnostic, kDamagedFile, "the model's header is damaged");
    }
    previous_end = section.offset + section.bytes;
    container->sections[id] = {file.data() + section.offset, static_cast<size_t>(section.bytes)};
    container->checksums[id] = section.checksum;
  }
  TALLOW_TRY(CheckSection(*container, schema::kProgramSection, diagnostic));
  return CheckSection(*container, schema::kDebugSection, diagnostic);
}

Status CheckWeights(const Container& container, Diagnostic& diagnostic) {
  TALLOW_TRY(CheckSection(container, schema::kWideConstantSection, diagnostic));
  return CheckSection(container, schema::kWeightSection, diagnostic);
}

Status CheckEveryByte(Bytes file, const Container& container, Diagnostic& diagnostic) {
  // What no checksum covers follows from the rest.
  schema::Header header = {};
  std::memcpy(&header, file.data(), sizeof(header));
  bool is_intact = header.format_version > 0 &&
                   header.version_check == schema::VersionCheck(header.format_version);
  uint64_t end = sizeof(header);
  const auto expect_gap = [&](uint64_t next, uint64_t expected) {
    is_intact &= next == expected && std::all_of(file.begin() + end, file.begin() + next,
                                                 [](uint8_t byte) { return byte == 0; });
  };
  for (const schema::Section& section : header.sections) {
    expect_gap(section.offset, RoundUp(end, schema::kAlignment));
    end = section.offset + section.bytes;
  }
  expect_gap(header.file_bytes, end + kTensorPadding);
  if (!is_intact)
    return TALLOW_FAIL(diagnostic, kDamagedFile, "the model's header or padding is damaged");
  return CheckWeights(container, diagnostic);
}

}  // namespace tallow
