#include "runtime/platform/packed_file.h"

#include <cstring>

#include "runtime/platform/atomic_file.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace tallow {
namespace {

struct Header {
  uint64_t identity;
  uint64_t count;
  uint64_t index_checksum;
};

template <typename T>
Bytes BytesOf(const T* data, size_t count) {
  return {reinterpret_cast<const uint8_t*>(data), count * sizeof(T)};
}

uint64_t NextOffset(uint64_t end) { return RoundUp(end + kTensorPadding, kDataAlignment); }

}  // namespace

uint64_t QuickChecksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

Span<const PackedRecord> ReadPackedIndex(Bytes file, uint64_t identity) {
  Header header = {};
  if (file.size() < sizeof(header)) return {};
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.identity != identity ||
      header.count > (file.size() - sizeof(header)) / sizeof(PackedRecord))
    return {};
  const Span<const PackedRecord> records = {
      reinterpret_cast<const PackedRecord*>(file.data() + sizeof(header)),
      static_cast<size_t>(header.count)};
  if (QuickChecksum(BytesOf(records.data(), records.size())) != header.index_checksum) return {};
  for (const PackedRecord& record : records) {
    if (record.offset % kDataAlignment != 0 ||
        !FitsWithin(record.offset, record.bytes, file.size() - kTensorPadding))
      return {};
  }
  return records;
}

Status WritePackedFile(const char* path, uint64_t identity, Span<PackedRecord> records,
                       Span<const uint8_t* const> data, Diagnostic& diagnostic) {
  const Bytes index = BytesOf(records.data(), records.size());
  uint64_t end = sizeof(Header) + index.size();
  for (PackedRecord& record : records) {
    record.offset = NextOffset(end);
    end = record.offset + record.bytes;
  }
  const Header header = {identity, records.size(), QuickChecksum(index)};
  AtomicFile file;
  TALLOW_TRY(file.Open(path, diagnostic));
  TALLOW_TRY(file.Write(BytesOf(&header, 1), diagnostic));
  TALLOW_TRY(file.Write(index, diagnostic));
  end = sizeof(Header) + index.size();
  for (size_t i = 0;; ++i) {
    constexpr uint8_t kZeros[kTensorPadding + kDataAlignment] = {};
    TALLOW_TRY(file.Write({kZeros, static_cast<size_t>(NextOffset(end) - end)}, diagnostic));
    if (i == records.size()) return file.Commit(diagnostic);
    TALLOW_TRY(file.Write({data[i], static_cast<size_t>(records[i].bytes)}, diagnostic));
    end = records[i].offset + records[i].bytes;
  }
}

}  // namespace tallow
