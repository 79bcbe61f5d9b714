#include "tools/bundle/sources.h"

#include "compiler/ir/failure.h"

namespace tallow::bundle {

using compiler::Text;

std::string ArrayOf(Bytes contents, const std::string& name) {
  constexpr size_t kBytesPerLine = 24;
  std::string text = Text("extern \"C\" {\nalignas(16) extern const unsigned char ", name,
                          "_model[", contents.size(), "] = {");
  for (size_t i = 0; i < contents.size(); ++i)
    text.append(i % kBytesPerLine == 0 ? "\n" : "").append(std::to_string(contents[i])).append(",");
  return text + "\n};\n}\n";
}

std::string PortablePrelude(const Needs& needs, const std::string& name) {
  return Text("#define TALLOW_FIRMWARE\n#define TALLOW_TYPES ", needs.types,
              "\n#define TALLOW_BUILT_ELEMENT_OPS ", needs.element_ops, "\n#define flatbuffers ",
              name, R"(_flatbuffers

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
#endif
#if defined(__GNUC__) && !defined(__clang__)
// FlatBuffers declares a table as one byte, and reads on.
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif

// FlatBuffers' assertions would bring in abort, and the verifier makes them needless.
#define FLATBUFFERS_ASSERT(condition) static_cast<void>(sizeof(condition))
)");
}

void RefuseIfHuge(uint64_t bytes) {
  if (bytes <= uint64_t{1} << 30) return;
  throw compiler::Failure(Error::kUnsupportedModel, "the model or its arena is larger than 1 GiB",
                          "a bundle is meant for microcontrollers",
                          "export with smaller bounds, or link the library and load the file");
}

}  // namespace tallow::bundle
