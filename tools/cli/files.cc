#include "tools/cli/files.h"

#include <filesystem>

#include "compiler/ir/failure.h"
#include "runtime/platform/atomic_file.h"

namespace tallow::cli {

Bytes Map(const std::string& path, MappedFile& file) {
  compiler::ThrowIfFails(
      [&](Diagnostic& diagnostic) { return file.Open(path.c_str(), diagnostic); });
  return file.bytes();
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
