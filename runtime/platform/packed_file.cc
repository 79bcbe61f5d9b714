#include "runtime/platform/packed_file.h"

#include <cmath>
#include <cstring>

#include "runtime/platform/atomic_file.h"
#include "runtime/platform/heap.h"

#ifdef __EMSCRIPTEN__
#include <emscripten.h>  // xxHash would include it within extern "C"
#endif

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace tallow {
namespace {

// A sealed file's time of writing is set back by this much, which also stamps its time of change.
// Whatever touches it later either makes the two times equal or draws them further apart.
constexpr int64_t kSealSeconds = 4;
constexpr double kSealToleranceSeconds = 0.02;  // two ticks of the clock that stamps files

// Writes whole huge pages, so that the system can keep and map the file in those.
class PageWriter {
 public:
  explicit PageWriter(Diagnostic& diagnostic) : diagnostic_(diagnostic) {}

  Status Open(const char* path) {
    TALLOW_TRY(page_.Reset(Heap(), kHugePageBytes, diagnostic_));
    return file_.Open(path, diagnostic_, os::Access::kOwnerOnly);
  }

  Status Write(Bytes bytes) {
    for (size_t done = 0; done < bytes.size();) {
      const size_t part = std::min(bytes.size() - done, page_.size() - filled_);
      std::memcpy(page_.data() + filled_, bytes.data() + done, part);
      done += part;
      filled_ = (filled_ + part) % page_.size();
      if (filled_ == 0) TALLOW_TRY(file_.Write(page_, diagnostic_));
    }
    return {};
  }

  Status Commit() {
    TALLOW_TRY(file_.Write({page_.data(), filled_}, diagnostic_));
    return file_.Commit(diagnostic_);
  }

 private:
  Diagnostic& diagnostic_;
  AtomicFile file_;
  Array<uint8_t> page_;
  size_t filled_ = 0;
};

uint64_t NextOffset(uint64_t end) { return RoundUp(end + kTensorPadding, kDataAlignment); }

}  // namespace

uint64_t QuickChecksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

PackedHeader ReadPackedHeader(Bytes file) {
  PackedHeader header = {};
  if (file.size() >= sizeof(header)) std::memcpy(&header, file.data(), sizeof(header));
  return header;
}

Span<const PackedRecord> ReadPackedIndex(Bytes file, uint64_t identity) {
  const PackedHeader header = ReadPackedHeader(file);
  if (file.size() < sizeof(header) || header.identity != identity ||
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

Status WritePackedFile(const char* path, uint64_t identity, const PackedOrigin& origin,
                       Span<PackedRecord> records, Span<const uint8_t* const> data,
                       Diagnostic& diagnostic) {
  const Bytes index = BytesOf(records.data(), records.size());
  uint64_t end = sizeof(PackedHeader) + index.size();
  for (PackedRecord& record : records) {
    record.offset = NextOffset(end);
    end = record.offset + record.bytes;
  }
  const PackedHeader header = {identity, records.size(), QuickChecksum(index), origin};
  PageWriter file(diagnostic);
  TALLOW_TRY(file.Open(path));
  TALLOW_TRY(file.Write(BytesOf(&header)));
  TALLOW_TRY(file.Write(index));
  end = sizeof(PackedHeader) + index.size();
  for (size_t i = 0;; ++i) {
    constexpr uint8_t kZeros[kTensorPadding + kDataAlignment] = {};
    TALLOW_TRY(file.Write({kZeros, static_cast<size_t>(NextOffset(end) - end)}));
    if (i == records.size()) return file.Commit();
    TALLOW_TRY(file.Write({data[i], static_cast<size_t>(records[i].bytes)}));
    end = records[i].offset + records[i].bytes;
  }
}

void Seal(const char* path) {
  os::SetTimeOfWriting(path, os::FileClock() - kSealSeconds * os::kSecond);
}

bool IsSealed(const MappedFile& file) {
  return std::abs(file.seconds_from_write_to_change() - kSealSeconds) < kSealToleranceSeconds;
}

}  // namespace tallow
