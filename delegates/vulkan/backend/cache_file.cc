#include "delegates/vulkan/backend/cache_file.h"

#include <cstring>

#include "runtime/executor/container.h"

namespace tallow::vulkan {
namespace {

struct Header {
  uint64_t checksum;  // of all that follows it
  uint64_t identity;
  uint64_t verdict_count;
};

struct Verdict {
  uint64_t question;
  uint64_t holds;
};

uint64_t ChecksumOf(Bytes file) {
  return Checksum({file.data() + sizeof(uint64_t), file.size() - sizeof(uint64_t)});
}

}  // namespace

std::optional<CacheContents> CacheContents::Read(Bytes file, uint64_t identity) {
  Header header = {};
  if (file.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.identity != identity || header.verdict_count > kMostVerdicts) return std::nullopt;
  const size_t end = sizeof(header) + static_cast<size_t>(header.verdict_count) * sizeof(Verdict);
  if (end > file.size() || file.size() - end > kMostPipelineBytes ||
      header.checksum != ChecksumOf(file))
    return std::nullopt;
  CacheContents contents = {{}, {file.data() + end, file.size() - end}};
  for (size_t at = sizeof(header); at < end; at += sizeof(Verdict)) {
    Verdict verdict = {};
    std::memcpy(&verdict, file.data() + at, sizeof(verdict));
    contents.verdicts[verdict.question] = verdict.holds != 0;
  }
  return contents;
}

std::vector<uint8_t> CacheContents::Write(uint64_t identity) const {
  std::vector<uint8_t> file(sizeof(Header));
  const auto append = [&](Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); };
  Header header = {0, identity, std::min(verdicts.size(), kMostVerdicts)};
  auto at = verdicts.begin();
  for (size_t i = 0; i < header.verdict_count; ++i, ++at) {
    const Verdict verdict = {at->first, at->second ? 1U : 0U};
    append(BytesOf(&verdict));
  }
  if (pipelines.size() <= kMostPipelineBytes) append(pipelines);
  std::memcpy(file.data(), &header, sizeof(header));
  header.checksum = ChecksumOf(file);
  std::memcpy(file.data(), &header, sizeof(header));
  return file;
}

}  // namespace tallow::vulkan
