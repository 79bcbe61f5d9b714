#include <cstring>

#include "compiler/emit/emit.h"
#include "compiler/ir/failure.h"
#include "runtime/platform/atomic_file.h"
#include "schema/header.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace tallow::compiler {
namespace {

using Pieces = std::vector<Bytes>;

Bytes Zeros(uint64_t count) {
  static constexpr uint8_t kZeros[2 * schema::kAlignment] = {};
  Ensure(count <= sizeof(kZeros), "padding is short");
  return {kZeros, static_cast<size_t>(count)};
}

Pieces PiecesOf(const ConstantPool& pool) {
  Pieces pieces;
  uint64_t end = 0;
  for (const auto& [offset, data] : pool.entries()) {
    pieces.push_back(Zeros(offset - end));
    pieces.push_back(data.bytes);
    end = offset + data.bytes.size();
  }
  return pieces;
}

// The first piece is the header, which this fills in.
Pieces LayOut(const Sections& sections, schema::Header& header) {
  std::memcpy(header.magic, schema::kMagic, sizeof(header.magic));
  header.format_version = sections.oldest_reader;
  header.version_check = schema::VersionCheck(header.format_version);
  Pieces file = {BytesOf(&header)};
  header.file_bytes = sizeof(header);
  const auto append = [&](Bytes piece) {
    file.push_back(piece);
    header.file_bytes += piece.size();
  };

  const Pieces contents[schema::kSectionCount] = {{sections.program},
                                                  PiecesOf(sections.wide_constants),
                                                  PiecesOf(sections.weights),
                                                  {sections.debug}};
  for (int id = 0; id < schema::kSectionCount; ++id) {
    append(Zeros(RoundUp(header.file_bytes, schema::kAlignment) - header.file_bytes));
    const uint64_t offset = header.file_bytes;
    XXH64_state_t hash;
    XXH64_reset(&hash, 0);
    for (const Bytes piece : contents[id]) {
      append(piece);
      XXH64_update(&hash, piece.data(), piece.size());
    }
    header.sections[id] = {offset, header.file_bytes - offset, XXH64_digest(&hash)};
  }
  append(Zeros(kTensorPadding));
  return file;
}

}  // namespace

std::vector<uint8_t> Assemble(const Sections& sections) {
  schema::Header header = {};
  const Pieces pieces = LayOut(sections, header);
  std::vector<uint8_t> file;
  file.reserve(header.file_bytes);
  for (const Bytes piece : pieces) file.insert(file.end(), piece.begin(), piece.end());
  return file;
}

void WriteFile(const Sections& sections, const std::string& path) {
  schema::Header header = {};
  const Pieces file = LayOut(sections, header);

  ThrowIfFails([&](Diagnostic& diagnostic) {
    AtomicFile output;
    TALLOW_TRY(output.Open(path.c_str(), diagnostic));
    for (const Bytes piece : file) TALLOW_TRY(output.Write(piece, diagnostic));
    return output.Commit(diagnostic);
  });
}

}  // namespace tallow::compiler
