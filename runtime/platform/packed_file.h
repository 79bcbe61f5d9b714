// The file that caches packed weights: a header, an index, and the data of each entry.
#pragma once

#include <cstdint>

#include "runtime/core/memory.h"
#include "runtime/executor/packed_store.h"
#include "runtime/platform/mapped_file.h"

namespace tallow {

// A PackingKey that holds from one process to the next. It has no gaps, so its bytes compare.
struct PackedName {
  char packer[32];
  uint64_t weight_offset;
  uint64_t bias_offset;
  int64_t type;
  int64_t rank;
  int64_t sizes[kMaxRank];
  decltype(PackingKey::ints) ints;
};

struct PackedRecord {
  PackedName name;
  uint64_t offset;  // in the file
  uint64_t bytes;
  uint64_t checksum;
};

// What a cache knows of the model's file. A wrong number costs only time or room.
struct PackedOrigin {
  uint64_t path;  // a hash, or 0
  // The stamps of the latest files whose weights have passed their checksum.
  uint64_t sound_files[4];
};

struct PackedHeader {
  uint64_t identity;
  uint64_t count;
  uint64_t index_checksum;
  PackedOrigin origin;
};

uint64_t QuickChecksum(Bytes bytes);

// All zeros if the file is too short.
PackedHeader ReadPackedHeader(Bytes file);

// Empty unless the file was written for this identity, its index is whole, and each entry lies
// within it. The entries' own checksums are left to the caller.
Span<const PackedRecord> ReadPackedIndex(Bytes file, uint64_t identity);

// Sets the records' offsets.
Status WritePackedFile(const char* path, uint64_t identity, const PackedOrigin& origin,
                       Span<PackedRecord> records, Span<const uint8_t* const> data,
                       Diagnostic& diagnostic);

// Marks a file as checked, until anything writes to it, copies it or sets its times. Where the
// mark cannot be made, the file is just checked again.
void Seal(const char* path);
bool IsSealed(const MappedFile& file);

}  // namespace tallow
