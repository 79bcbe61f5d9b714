// Changes the JSON in a .pt2 file, and zips it again.
#include <set>

#include "compiler/formats/zip_archive.h"
#include "compiler/ir/failure.h"
#include "nlohmann/json.hpp"
#include "test/fuzz/fuzzers.h"

namespace tallow::fuzz {
namespace {

using Json = nlohmann::json;
using Entries = std::map<std::string, std::string>;

// Less what the compiler never reads.
Entries Unzip(Bytes file) {
  const std::string path = PathOf(file);
  const auto mapped = std::make_shared<MappedFile>();
  compiler::ThrowIfFails(
      [&](Diagnostic& diagnostic) { return mapped->Open(path.c_str(), diagnostic); });
  compiler::ZipArchive archive(mapped, path);
  Entries entries;
  for (const auto& [name, position] : archive.entries()) {
    if (name.find("sample_inputs") != std::string::npos) continue;
    const compiler::Data data = archive.Read(name);
    entries[name] = {data.bytes.begin(), data.bytes.end()};
  }
  return entries;
}

std::string Number(uint64_t value, size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

// Stored, and with checksums of 0, which stand for none.
File Zip(const Entries& entries) {
  std::string body;
  std::string directory;
  for (const auto& [name, contents] : entries) {
    const std::string shared = Number(20, 2) + std::string(12, '\0') + Number(contents.size(), 4) +
                               Number(contents.size(), 4) + Number(name.size(), 2) + Number(0, 2);
    directory += compiler::Text("PK\1\2", Number(20, 2), shared, std::string(10, '\0'),
                                Number(body.size(), 4), name);
    body += compiler::Text("PK\3\4", shared, name, contents);
  }
  const std::string whole = body + directory + "PK\5\6" + Number(0, 4) + Number(entries.size(), 2) +
                            Number(entries.size(), 2) + Number(directory.size(), 4) +
                            Number(body.size(), 4) + Number(0, 2);
  return {whole.begin(), whole.end()};
}

// From a key to all values that it has. An array's elements count under its key with "[]".
using Places = std::map<std::string, std::vector<Json*>>;

void List(Json& json, const std::string& key, Places& places) {
  places[key].push_back(&json);
  if (json.is_array()) {
    for (Json& item : json) List(item, key + "[]", places);
  } else if (json.is_object()) {
    for (auto item = json.begin(); item != json.end(); ++item) {
      const bool is_map = key.find("_values") != std::string::npos || key == "config";
      List(*item, is_map ? key.substr(0, 6) + "{}" : item.key(), places);
    }
  }
}

void Change(Json& root, Random& random) {
  static const char* const kWeighty[] = {"as_int",  "as_int",   "as_int", "as_ints[]", "as_ints[]",
                                         "as_ints", "arg",      "arg",    "as_float",  "dtype",
                                         "sizes",   "expr_str", "name",   "inputs",    "outputs",
                                         "target",  "tensor{}"};
  Places places;
  List(root, "", places);
  auto kind = places.find(kWeighty[random.Below(std::size(kWeighty))]);
  if (kind == places.end() || random.OneIn(4))
    kind = std::next(places.begin(), static_cast<ptrdiff_t>(random.Below(places.size())));
  Json& json = *kind->second[random.Below(kind->second.size())];
  const Json peer = *kind->second[random.Below(kind->second.size())];
  if (json.is_number_integer() && !random.OneIn(5)) {
    json = random.Near(json.get<int64_t>());
  } else if (json.is_number_float()) {
    json = random.OneIn(4) ? Json(random.OneIn(2) ? "NaN" : "Infinity")
                           : Json(static_cast<double>(random.Near(1)) / 2);
  } else if (json.is_boolean()) {
    json = !json.get<bool>();
  } else if (json.is_string() && random.OneIn(2)) {
    std::string text = json;
    const size_t length = text.size();
    text.resize(length + 32);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), length, text.size()));
    json = text;
  } else if (json.is_array() && !json.empty() && !random.OneIn(4)) {
    const size_t index = random.Below(json.size());
    const Json item = json[index];
    if (!random.OneIn(3)) json.erase(index);
    if (random.OneIn(2))
      json.insert(json.begin() + static_cast<ptrdiff_t>(random.Below(json.size() + 1)), item);
  } else {
    json = peer;
  }
}

}  // namespace

void MutateJson(File& file, Random& random) {
  Json json = Json::parse(file, nullptr, false);
  if (json.is_structured() && !json.empty() && !random.OneIn(10)) {
    Change(json, random);
    const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
    file.assign(text.begin(), text.end());
  } else if (!file.empty()) {
    file.resize(LLVMFuzzerMutate(file.data(), file.size(), file.size()));
  }
}

void MutateArchive(File& file, Random& random) {
  try {
    if (!random.OneIn(30)) {
      Entries entries = Unzip(file);
      const std::string wanted = random.OneIn(8) ? "_config.json" : "models/";
      for (auto& [name, contents] : entries) {
        if (name.find(wanted) == std::string::npos) continue;
        Json json = Json::parse(contents);
        for (size_t changes = 1 + random.Below(2); changes > 0; --changes) Change(json, random);
        contents = json.dump(-1, ' ', false, Json::error_handler_t::replace);
      }
      file = Zip(entries);
      return;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its bytes are changed instead
  }
  if (!file.empty()) file.resize(LLVMFuzzerMutate(file.data(), file.size(), file.size()));
}

}  // namespace tallow::fuzz
