#include "runtime/core/file_kind.h"

#include <cstring>
#include <string_view>

#include "schema/header.h"

namespace tallow {

bool HasAt(Bytes file, size_t offset, std::string_view mark) {
  return FitsWithin(offset, mark.size(), file.size()) &&
         std::memcmp(file.data() + offset, mark.data(), mark.size()) == 0;
}

bool IsTallowFile(Bytes file) {
  return HasAt(file, 0, {reinterpret_cast<const char*>(schema::kMagic), sizeof(schema::kMagic)});
}

bool IsZipFile(Bytes file) { return HasAt(file, 0, "PK\x03\x04"); }

// It starts with a small IR version, then a text field, the graph or the model's own version.
bool IsOnnxFile(Bytes file) {
  return file.size() > 3 && file[0] == 0x08 && file[1] < 32 &&
         ((file[2] & 7) == 2 || file[2] == 0x28);
}

bool IsLfsPointer(Bytes file) { return HasAt(file, 0, "version https://git-lfs"); }

bool IsLiteRtFile(Bytes file) { return HasAt(file, 4, "TFL3"); }

bool IsExecuTorchFile(Bytes file) { return HasAt(file, 4, "ET1"); }

FileKind IdentifyFile(Bytes file) {
  constexpr const char* kFetchAgain = "copy or download the file again";
  if (file.empty()) return {"empty", "write, copy or download the file again"};
  if (IsTallowFile(file)) return {"a compiled .tlw file", "run it with: tallow run"};
  if (HasAt(file, 1, "TLW")) return {"a .tlw file cut short or copied as text", kFetchAgain};
  if (HasAt(file, 1, "TLS")) return {"a saved state", "load its model, and then the state"};
  if (IsZipFile(file)) return {"a zip archive, such as a .pt2 file", nullptr};
  if (IsLfsPointer(file)) return {"a Git LFS pointer", "run: git lfs pull"};
  if (IsExecuTorchFile(file)) return {"an ExecuTorch .pte file", nullptr};
  if (IsLiteRtFile(file)) return {"a LiteRT .tflite file", nullptr};
  if (HasAt(file, 4, "ORTM"))
    return {"an ONNX Runtime .ort file", "use the .onnx file that it was made from"};
  // A FlatBuffer may begin with any byte.
  if (HasAt(file, 0, "<")) return {"a web page, perhaps from a failed download", kFetchAgain};
  if (HasAt(file, 0, "GGUF")) return {"a GGUF file", nullptr};
  if (HasAt(file, 0, "\x93NUMPY")) return {"a NumPy array", "check the order of the arguments"};
  if (HasAt(file, 8, "{\"")) return {"a safetensors file, which holds only weights", nullptr};
  if (HasAt(file, 0, "\x80")) return {"a Python pickle", nullptr};
  if (IsOnnxFile(file)) return {"an ONNX model", nullptr};
  return {"a file of an unknown kind", nullptr};
}

}  // namespace tallow
