#include "runtime/core/file_kind.h"

#include <cstring>
#include <string_view>

#include "schema/header.h"

namespace tallow {
namespace {

bool HasAt(Bytes file, size_t offset, std::string_view mark) {
  return FitsWithin(offset, mark.size(), file.size()) &&
         std::memcmp(file.data() + offset, mark.data(), mark.size()) == 0;
}

// An ONNX model starts with a small IR version, then a text field or the graph.
bool IsOnnxFile(Bytes file) {
  return file.size() > 3 && file[0] == 0x08 && file[1] < 32 && (file[2] & 7) == 2;
}

}  // namespace

bool IsTallowFile(Bytes file) {
  return HasAt(file, 0, {reinterpret_cast<const char*>(schema::kMagic), sizeof(schema::kMagic)});
}

bool IsZipFile(Bytes file) { return HasAt(file, 0, "PK\x03\x04"); }

FileKind IdentifyFile(Bytes file) {
  constexpr const char* kFetchAgain = "copy or download the file again";
  if (file.empty()) return {"empty", "write, copy or download the file again"};
  if (IsTallowFile(file)) return {"a compiled .tlw file", "run it with: tallow run"};
  if (HasAt(file, 1, "TLW")) return {"a .tlw file cut short or copied as text", kFetchAgain};
  if (HasAt(file, 1, "TLS")) return {"a saved state", "load its model, and then the state"};
  if (IsZipFile(file)) return {"a zip archive, such as a .pt2 file", nullptr};
  if (HasAt(file, 0, "version https://git-lfs")) return {"a Git LFS pointer", "run: git lfs pull"};
  if (HasAt(file, 0, "<")) return {"a web page, perhaps from a failed download", kFetchAgain};
  if (HasAt(file, 4, "ET1")) return {"an ExecuTorch .pte file", nullptr};
  if (HasAt(file, 4, "TFL3")) return {"a LiteRT .tflite file", nullptr};
  if (HasAt(file, 0, "GGUF")) return {"a GGUF file", nullptr};
  if (HasAt(file, 0, "\x93NUMPY")) return {"a NumPy array", "check the order of the arguments"};
  if (HasAt(file, 8, "{\"")) return {"a safetensors file, which holds only weights", nullptr};
  if (HasAt(file, 0, "\x80")) return {"a Python pickle", nullptr};
  if (IsOnnxFile(file)) return {"an ONNX model", nullptr};
  return {"a file of an unknown kind", nullptr};
}

}  // namespace tallow
