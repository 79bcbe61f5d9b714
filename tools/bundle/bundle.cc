#include "tools/bundle/bundle.h"

#include <cstring>

#include "api/report/report.h"
#include "compiler/ir/failure.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/base_body.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Failure;
using compiler::Text;

// What a 32-bit runtime can address.
constexpr uint64_t kMostBytes = uint64_t{1} << 30;

constexpr const char* kPrelude = R"(
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-variable"
#endif

// FlatBuffers' assertions would bring in abort, and the verifier makes them needless.
#define FLATBUFFERS_ASSERT(condition) static_cast<void>(sizeof(condition))
)";

// The debug section, which is the last, would only cost flash.
std::vector<uint8_t> Stripped(Bytes model) {
  schema::Header header = {};
  std::memcpy(&header, model.data(), sizeof(header));
  schema::Section& debug = header.sections[schema::kDebugSection];
  debug = {debug.offset, 0, Checksum({})};
  std::vector<uint8_t> stripped(model.begin(), model.begin() + debug.offset);
  stripped.resize(header.file_bytes = debug.offset + kTensorPadding);
  std::memcpy(stripped.data(), &header, sizeof(header));
  return stripped;
}

std::string ArrayOf(Bytes model, const std::string& name) {
  constexpr size_t kBytesPerLine = 24;
  std::string text = Text("extern \"C\" {\nalignas(16) extern const unsigned char ", name,
                          "_model[", model.size(), "] = {");
  for (size_t i = 0; i < model.size(); ++i)
    text.append(i % kBytesPerLine == 0 ? "\n" : "").append(std::to_string(model[i])).append(",");
  return text + "\n};\n}\n";
}

std::string CmakeFile(const std::string& name) {
  return Text("cmake_minimum_required(VERSION 3.16)\nproject(", name, R"( CXX)

option(TALLOW_MESSAGES "Explain errors in words; without, only their numbers are left" ON)

add_library(${PROJECT_NAME} STATIC ${PROJECT_NAME}.cc ${PROJECT_NAME}_model.cc)
target_include_directories(${PROJECT_NAME} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(${PROJECT_NAME} PRIVATE cxx_std_17)
if(NOT TALLOW_MESSAGES)
  target_compile_definitions(${PROJECT_NAME} PRIVATE TALLOW_NO_MESSAGES)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(${PROJECT_NAME} PRIVATE -fno-exceptions -fno-rtti -ffp-contract=off)
endif()
)");
}

void CheckName(const std::string& name) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if (!name.empty() && name == Sanitized(name) && is_letter(name[0])) return;
  throw Failure(Error::kBadCall, Text("'", name, "' cannot be the name of a bundle"),
                "it begins the names of the C functions",
                "give --name a letter, followed by letters, digits and underscores");
}

}  // namespace

std::string PrivateRuntime(const Needs& needs, const std::string& name) {
  std::vector<std::string> headers = {"bindings/firmware/instance.h", "kernels/operators.h"};
  if (needs.has_dsp_kernels) headers.emplace_back("kernels/cortex_m/int8_layers.h");
  return Text("#define TALLOW_FIRMWARE\n#define TALLOW_TYPES ", needs.types,
              "\n#define TALLOW_BUILT_ELEMENT_OPS ", needs.element_ops, "\n#define flatbuffers ",
              name, "_flatbuffers\n", kPrelude, Amalgamate(headers, needs.operators));
}

std::map<std::string, std::string> MakeBundle(Bytes model, const std::string& name) {
  CheckName(name);
  ProgramFile file;
  report::OpenModel(model, true, file);
  if (file.root().bodies() != nullptr) return MakeBundle(KeepBaseBody(file), name);
  const Needs needs = FindNeeds(file.root());
  if (std::max<uint64_t>(model.size(), needs.arena_bytes) > kMostBytes) {
    throw Failure(Error::kUnsupportedModel, "the model or its arena is larger than 1 GiB",
                  "a bundle is meant for microcontrollers",
                  "export with smaller bounds, or link the library and load the file");
  }
  const std::vector<uint8_t> stripped = Stripped(model);
  const Interface interface = {name, file.root(), needs};
  const std::string comment = Text("/* ", kMark, " */\n");
  return {{name + ".h", comment + interface.Header()},
          {name + ".cc", Text(comment, "#include \"", name, ".h\"\n\n", PrivateRuntime(needs, name),
                              "\n", interface.Definitions(stripped.size()))},
          {name + "_model.cc", comment + ArrayOf(stripped, name)},
          {"CMakeLists.txt", Text("# ", kMark, "\n", CmakeFile(name))},
          {"THIRD_PARTY_LICENSES.txt", Text(kMark, "\n", Licenses())}};
}

}  // namespace tallow::bundle
