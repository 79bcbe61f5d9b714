#include "api/state.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/checked.h"
#include "runtime/core/file_kind.h"
#include "runtime/executor/verifier.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/glob.h"
#include "runtime/platform/heap.h"

namespace tallow {
namespace {

constexpr uint8_t kStateMagic[8] = {0x89, 'T', 'L', 'S', '\r', '\n', 0x1a, '\n'};
// From this version on, an entry may leave out the zeros at its end.
constexpr uint32_t kShortEntriesVersion = 2;
constexpr uint32_t kStateVersion = kShortEntriesVersion;

struct StateHeader {
  uint8_t magic[8];
  uint32_t version;
  uint32_t count;
  uint64_t identity;
};

// Its name and its data follow.
struct EntryHeader {
  uint64_t name_bytes;
  uint64_t data_bytes;
};

// Covers a file piece by piece, so that the state need not be copied to be hashed.
uint64_t Chained(uint64_t before, Bytes piece) {
  const uint64_t both[] = {before, Checksum(piece)};
  return Checksum(BytesOf(&both));
}

uint64_t IdentityOf(const Program& program) {
  const uint64_t own = program.root().identity();
  return own != 0 ? own : Checksum(BytesOf(&program.file().container().checksums));
}

Bytes NameOf(const schema::State& state) {
  return BytesOf(state.name()->c_str(), state.name()->size());
}

// Most of a KV cache is zeros. Reading their pages does not make Linux provide them.
Bytes WithoutLastZeros(Span<uint8_t> state) {
  static constexpr uint8_t kZeros[256] = {};
  constexpr size_t kLeastSaved = 4096;
  size_t size = state.size();
  while (size >= sizeof(kZeros) &&
         std::memcmp(state.data() + size - sizeof(kZeros), kZeros, sizeof(kZeros)) == 0)
    size -= sizeof(kZeros);
  return {state.data(), state.size() - size >= kLeastSaved ? size : state.size()};
}

bool IsNamed(const schema::State& state, const char* name, bool is_pattern) {
  const auto matches = [&](const flatbuffers::String* own) {
    return std::strcmp(name, own->c_str()) == 0 || (is_pattern && MatchesGlob(name, own->c_str()));
  };
  const auto* others = state.other_names();
  return matches(state.name()) ||
         (others != nullptr && std::any_of(others->begin(), others->end(), matches));
}

Status RefuseName(const Program& program, const char* name, Diagnostic& diagnostic) {
  constexpr uint32_t kShown = 8;
  const auto& states = *program.root().states();
  const Status status = TALLOW_FAIL(
      diagnostic, kBadCall,
      "the model has no state '{}'"  //
      TALLOW_CAUSE("state is the buffers that it writes to, and the weights that were compiled as "
                   "replaceable") TALLOW_FIX("{}"),
      name, states.size() == 0 ? "compile it with that weight among replaceable" : "choose from:");
  for (uint32_t i = 0; i < std::min(states.size(), kShown); ++i)
    diagnostic.Append(" '{}'", states[i]->name()->c_str());
  if (states.size() > kShown) diagnostic.Append(" and {} more", states.size() - kShown);
  return status;
}

struct Reader {
  bool Take(uint64_t count, Bytes* piece) {
    const Bytes file = mapped.bytes();
    if (!FitsWithin(at, count, file.size())) return false;
    *piece = {file.data() + at, static_cast<size_t>(count)};
    at += piece->size();
    if (sums) checksum = Chained(checksum, *piece);
    return true;
  }

  template <typename T>
  bool Take(T* value) {
    Bytes piece;
    if (!Take(sizeof(T), &piece)) return false;
    std::memcpy(value, piece.data(), sizeof(T));
    return true;
  }

  // False if the file ends early, or `visit` says so.
  bool ForEachEntry(uint32_t count, FunctionRef<bool(Bytes name, Bytes data)> visit) {
    for (uint32_t i = 0; i < count; ++i) {
      EntryHeader entry = {};
      Bytes name;
      Bytes data;
      if (!Take(&entry) || !Take(entry.name_bytes, &name) || !Take(entry.data_bytes, &data) ||
          !visit(name, data))
        return false;
      mapped.Release(data);  // or a cache would be in memory twice
    }
    return true;
  }

  const MappedFile& mapped;
  bool sums;
  size_t at = 0;
  uint64_t checksum = 0;
};

Status CheckStateFile(const MappedFile& mapped, const char* path, Diagnostic& diagnostic,
                      StateHeader* header) {
  const Bytes file = mapped.bytes();
  const size_t compared = std::min(file.size(), sizeof(kStateMagic));
  if (file.empty() || std::memcmp(file.data(), kStateMagic, compared) != 0) {
    return TALLOW_FAIL(diagnostic, kForeignFile,
                       "'{}' is not a saved state" TALLOW_CAUSE("it is {}")
                           TALLOW_FIX("give a file that an executor has saved"),
                       path, IdentifyFile(file).description);
  }
  Reader reader = {mapped, true};
  bool is_sound = reader.Take(header);
  if (is_sound && header->version > kStateVersion) {
    return TALLOW_FAIL(diagnostic, kNewerFile,
                       "the saved state '{}' has version {}"  //
                       TALLOW_CAUSE("a newer Tallow saved it, or it is damaged")
                           TALLOW_FIX("upgrade Tallow"),
                       path, header->version);
  }
  is_sound = is_sound && reader.ForEachEntry(header->count, [](Bytes, Bytes) { return true; });
  const uint64_t computed = reader.checksum;
  uint64_t stored = 0;
  if (is_sound && reader.Take(&stored) && stored == computed && reader.at == file.size()) return {};
  return TALLOW_FAIL(diagnostic, kDamagedFile,
                     "the saved state '{}' is damaged"  //
                     TALLOW_CAUSE("it was changed or cut short after it was written")
                         TALLOW_FIX("copy or download it again"),
                     path);
}

}  // namespace

Status States::Find(const char* name, Tensor* tensor) const {
  const auto& states = *program.root().states();
  for (uint32_t i = 0; i < states.size(); ++i) {
    if (!IsNamed(*states[i], name, false)) continue;
    *tensor = TypeOfState(*states[i]);
    tensor->data = executor.state(i).data();
    return {};
  }
  return RefuseName(program, name, diagnostic);
}

Status States::Save(const char* path, const Span<const char* const>* names) const {
  const auto& states = *program.root().states();
  for (const char* name : names != nullptr ? *names : Span<const char* const>()) {
    if (std::none_of(states.begin(), states.end(),
                     [&](const schema::State* state) { return IsNamed(*state, name, true); }))
      return RefuseName(program, name, diagnostic);
  }
  const auto is_saved = [&](const schema::State& state) {
    return names == nullptr || std::any_of(names->begin(), names->end(), [&](const char* name) {
             return IsNamed(state, name, true);
           });
  };
  StateHeader header = {{}, 1, 0, IdentityOf(program)};
  std::memcpy(header.magic, kStateMagic, sizeof(kStateMagic));
  // An adapter is meant to be shipped. Other state comes from what a user gave the model.
  auto access = os::Access::kUsual;
  Array<Bytes> contents;
  TALLOW_TRY(contents.Reset(Heap(), states.size(), diagnostic));
  for (uint32_t i = 0; i < states.size(); ++i) {
    if (!is_saved(*states[i])) continue;
    ++header.count;
    TALLOW_TRY(Fetch(executor.state(i)));
    contents[i] = WithoutLastZeros(executor.state(i));
    if (contents[i].size() < executor.state(i).size()) header.version = kShortEntriesVersion;
    if (!states[i]->is_replaceable()) access = os::Access::kOwnerOnly;
  }
  AtomicFile file;
  uint64_t checksum = 0;
  const auto write = [&](Bytes piece) {
    checksum = Chained(checksum, piece);
    return file.Write(piece, diagnostic);
  };
  TALLOW_TRY(file.Open(path, diagnostic, access));
  TALLOW_TRY(write(BytesOf(&header)));
  for (uint32_t i = 0; i < states.size(); ++i) {
    if (!is_saved(*states[i])) continue;
    const Bytes data = contents[i];
    const EntryHeader entry = {NameOf(*states[i]).size(), data.size()};
    for (const Bytes piece : {BytesOf(&entry), NameOf(*states[i]), data}) TALLOW_TRY(write(piece));
  }
  TALLOW_TRY(file.Write(BytesOf(&checksum), diagnostic));
  return file.Commit(diagnostic);
}

Status States::Load(const MappedFile& mapped, const char* path) const {
  StateHeader header = {};
  TALLOW_TRY(CheckStateFile(mapped, path, diagnostic, &header));
  const auto& states = *program.root().states();
  // Entries are in the order of the model's.
  const auto match = [&](bool copies) {
    uint32_t next = 0;
    return Reader{mapped, false, sizeof(header)}.ForEachEntry(
        header.count, [&](Bytes name, Bytes data) {
          const auto is_it = [&](Bytes own) {
            return std::equal(own.begin(), own.end(), name.begin(), name.end());
          };
          while (next < states.size() && !is_it(NameOf(*states[next]))) ++next;
          if (next == states.size()) return false;
          const Span<uint8_t> own = executor.state(next++);
          if (copies) {
            std::memcpy(own.data(), data.data(), data.size());
            ZeroLazily({own.data() + data.size(), own.size() - data.size()});
            NoteSet(own);
          }
          return header.version >= kShortEntriesVersion ? data.size() <= own.size()
                                                        : data.size() == own.size();
        });
  };
  if (header.identity == IdentityOf(program) && match(false) && match(true)) return {};
  return TALLOW_FAIL(diagnostic, kForeignFile,
                     "the saved state '{}' is another model's"  //
                     TALLOW_CAUSE("the two differ in their operators, weights or state")
                         TALLOW_FIX("load it into the model that saved it"),
                     path);
}

}  // namespace tallow
