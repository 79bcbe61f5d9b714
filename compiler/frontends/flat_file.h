// For the front ends whose files are FlatBuffers.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string_view>

#include "compiler/frontends/method_builder.h"
#include "compiler/ir/limits.h"
#include "flatbuffers/flatbuffers.h"

namespace tallow::compiler {

// Data may follow the tables, and make a file larger than FlatBuffers allows.
inline flatbuffers::Verifier VerifierFor(Bytes bytes) {
  constexpr flatbuffers::uoffset_t kDepth = 64;
  return {bytes.data(), std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), kDepth,
          static_cast<flatbuffers::uoffset_t>(kRecords.most)};
}

template <typename Root>
const Root& VerifiedRoot(Bytes bytes, const std::string& path) {
  if (!VerifierFor(bytes).VerifyBuffer<Root>(nullptr))
    RefuseDamaged(path, "its tables are not a valid FlatBuffer");
  return *flatbuffers::GetRoot<Root>(bytes.data());
}

// For a union that a schema declares as a table with no fields. One that is missing has defaults.
template <typename Table>
const Table& VerifiedAs(const void* table, Bytes bytes) {
  alignas(4) static constexpr uint8_t kEmpty[] = {4, 0, 4, 0, 4, 0, 0, 0};
  if (table == nullptr) return *reinterpret_cast<const Table*>(kEmpty + 4);
  flatbuffers::Verifier verifier = VerifierFor(bytes);
  if (!static_cast<const Table*>(table)->Verify(verifier)) throw std::out_of_range("a table");
  return *static_cast<const Table*>(table);
}

// These take a field that is missing for an empty one. A std::logic_error means a damaged file.
template <typename Vector>
size_t SizeOf(const Vector* vector) {
  return vector != nullptr ? vector->size() : 0;
}

template <typename Table>
const Table& At(const flatbuffers::Vector<flatbuffers::Offset<Table>>* vector, int64_t index) {
  if (index < 0 || static_cast<size_t>(index) >= SizeOf(vector))
    throw std::out_of_range("an index");
  return *vector->Get(index);
}

// The verifier does not check that 8-byte numbers are aligned.
template <typename T>
std::enable_if_t<std::is_arithmetic_v<T>, T> At(const flatbuffers::Vector<T>* vector,
                                                size_t index) {
  if (index >= SizeOf(vector)) throw std::out_of_range("an index");
  T number;
  std::memcpy(&number, vector->Data() + index * sizeof(T), sizeof(T));
  return number;
}

template <typename Item = SymInt, typename T>
List<Item> ListOf(const flatbuffers::Vector<T>* vector, const Limit& limit = kOperands) {
  limit.Check(SizeOf(vector));
  List<Item> items;
  for (size_t i = 0; i < SizeOf(vector); ++i) items.push_back(At(vector, i));
  return items;
}

inline std::string TextOf(const flatbuffers::String* text) {
  return text != nullptr ? NameFrom(text->string_view().substr(0, kNameText.most / 2)) : "";
}

inline Bytes BytesIn(const flatbuffers::Vector<uint8_t>* bytes) {
  return bytes != nullptr ? Bytes(bytes->data(), bytes->size()) : Bytes();
}

// A little-endian number in a header.
template <typename T>
T NumberAt(Bytes bytes, size_t offset) {
  if (!FitsWithin(offset, sizeof(T), bytes.size())) throw std::out_of_range("a header");
  T number;
  std::memcpy(&number, bytes.data() + offset, sizeof(T));
  return number;
}

}  // namespace tallow::compiler
