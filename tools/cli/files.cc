#include "tools/cli/files.h"

#include <filesystem>
#include <iomanip>

#include "compiler/ir/failure.h"
#include "runtime/platform/atomic_file.h"

namespace tallow::cli {

Bytes Map(const std::string& path, MappedFile& file) {
  compiler::ThrowIfFails(
      [&](Diagnostic& diagnostic) { return file.Open(path.c_str(), diagnostic); });
  return file.bytes();
}

std::string JsonInUtf8(Bytes text) {
  if (text.size() < 2 || text[0] + text[1] != 0xff + 0xfe) return {text.begin(), text.end()};
  const size_t high = text[0] == 0xff ? 1 : 0;
  std::string json;
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    const int unit = text[at + high] << 8 | text[at + 1 - high];
    json += unit < 0x80 ? std::string(1, static_cast<char>(unit))
                        : compiler::Text("\\u", std::hex, std::setfill('0'), std::setw(4), unit);
  }
  return json;
}

void MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return;
  throw compiler::Failure::Usual(
      Error::kFileAccess, compiler::Text("cannot make the folder '", path, "': ", error.message()));
}

void WriteAtomically(const std::string& path, std::initializer_list<Bytes> pieces) {
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    AtomicFile file;
    TALLOW_TRY(file.Open(path.c_str(), diagnostic));
    for (const Bytes piece : pieces) TALLOW_TRY(file.Write(piece, diagnostic));
    return file.Commit(diagnostic);
  });
}

}  // namespace tallow::cli
