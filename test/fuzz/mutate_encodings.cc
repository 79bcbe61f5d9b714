// Changes protobuf and FlatBuffers so that they mostly still parse.
#include <cstring>

#include "protozero/pbf_reader.hpp"
#include "protozero/pbf_writer.hpp"
#include "test/fuzz/fuzzers.h"

namespace tallow::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t tag = 0;
  Wire wire = Wire::length_delimited;
  uint64_t number = 0;
  std::string bytes = {};
  std::vector<Field> fields = {};  // if the bytes are a message
};

// Empty if the bytes are no message.
std::vector<Field> Parse(const std::string& bytes, int depth) {
  constexpr uint32_t kLargestTag = 40;
  std::vector<Field> fields;
  const auto is_letter = [](char letter) { return letter >= ' '; };
  if (depth > 50 || std::all_of(bytes.begin(), bytes.end(), is_letter)) return {};
  try {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      Field field = {reader.tag(), reader.wire_type()};
      if (field.tag > kLargestTag || field.wire == Wire::fixed64) return {};
      if (field.wire == Wire::varint) field.number = reader.get_uint64();
      if (field.wire == Wire::fixed32) field.number = reader.get_fixed32();
      if (field.wire == Wire::length_delimited) field.bytes = reader.get_bytes();
      field.fields = Parse(field.bytes, depth + 1);
      if (!field.fields.empty()) field.bytes.clear();
      fields.push_back(std::move(field));
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string Serialize(const std::vector<Field>& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    if (field.wire == Wire::varint) writer.add_uint64(field.tag, field.number);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.tag, field.number);
    if (field.wire == Wire::length_delimited)
      writer.add_bytes(field.tag, field.bytes + Serialize(field.fields));
  }
  return bytes;
}

struct Place {
  std::vector<Field>* message;
  size_t index;
  uint32_t parent_tag;

  Field& field() const { return (*message)[index]; }
};

void List(std::vector<Field>& message, uint32_t tag, std::vector<Place>& places) {
  for (size_t i = 0; i < message.size(); ++i) {
    places.push_back({&message, i, tag});
    List(message[i].fields, message[i].tag, places);
  }
}

template <typename Number>
void ChangeNumber(void* bytes, size_t index, Random& random) {
  uint8_t* place = static_cast<uint8_t*>(bytes) + index * sizeof(Number);
  Number number;
  std::memcpy(&number, place, sizeof(number));
  number = static_cast<Number>(random.Near(number));
  std::memcpy(place, &number, sizeof(number));
}

void Change(std::vector<Field>& root, Random& random) {
  // Fields of the inputs before, so that operators and attributes meet other operands.
  static std::vector<std::pair<uint32_t, Field>> seen(2000);
  std::vector<Place> places;
  List(root, 0, places);
  if (places.empty()) return;
  const Place place = places[random.Below(places.size())];
  const Place other = places[random.Below(places.size())];
  seen[random.Below(seen.size())] = {other.parent_tag, other.field()};
  Field& field = place.field();
  std::string& bytes = field.bytes;
  const auto position = place.message->begin() + static_cast<ptrdiff_t>(place.index);
  if (random.OneIn(6)) {
    place.message->erase(position);
  } else if (random.OneIn(8)) {
    place.message->insert(position, Field(field));
  } else if (field.wire != Wire::length_delimited) {
    field.number = random.Near(static_cast<int64_t>(field.number));
  } else if (!bytes.empty() && bytes.size() % 8 == 0 && !random.OneIn(3)) {
    ChangeNumber<int64_t>(bytes.data(), random.Below(bytes.size() / 8), random);
  } else if (!bytes.empty() && random.OneIn(4)) {
    const size_t length = bytes.size();
    bytes.resize(length + 32);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), length, bytes.size()));
  } else {
    for (int tries = 0; tries < 200; ++tries) {
      const auto& [parent_tag, peer] = seen[random.Below(seen.size())];
      if (parent_tag == place.parent_tag && peer.tag == field.tag) field = peer;
    }
  }
}

}  // namespace

void MutateProtobuf(File& file, Random& random) {
  std::vector<Field> root = Parse({file.begin(), file.end()}, 0);
  if (root.empty() || random.OneIn(20)) {
    if (!file.empty()) file.resize(LLVMFuzzerMutate(file.data(), file.size(), file.size()));
    return;
  }
  for (size_t changes = 1 + random.Below(2); changes > 0; --changes) Change(root, random);
  const std::string bytes = Serialize(root);
  file.assign(bytes.begin(), bytes.end());
}

// Nothing moves, so the offsets hold. Small words are mostly sizes, indices and codes.
void MutateFlatBuffer(File& file, Random& random) {
  const size_t words = file.size() / sizeof(int32_t);
  if (words == 0) return;
  if (random.OneIn(5)) {
    const size_t start = random.Below(words) * sizeof(int32_t);
    const size_t length = std::min<size_t>(file.size() - start, 16);
    LLVMFuzzerMutate(file.data() + start, length, length);
    return;
  }
  const int32_t largest = random.OneIn(3) ? 1000 : 16;
  for (int tries = 0; tries < 50; ++tries) {
    const size_t index = random.Below(words);
    int32_t word = 0;
    std::memcpy(&word, file.data() + index * sizeof(word), sizeof(word));
    // A field of one byte lies at its word's end.
    if (word != 0 && (word & 0xFFFFFF) == 0)
      return ChangeNumber<int8_t>(file.data(), 4 * index + 3, random);
    if (word >= -4 && word <= largest) return ChangeNumber<int32_t>(file.data(), index, random);
  }
}

}  // namespace tallow::fuzz
