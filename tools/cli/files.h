// These throw a compiler::Failure on an error.
#pragma once

#include <deque>
#include <string>

#include "runtime/platform/atomic_file.h"
#include "runtime/platform/mapped_file.h"

namespace tallow::cli {

Bytes Map(const std::string& path, MappedFile& file);
// From UTF-8, or from UTF-16 with its byte-order mark, which is what Windows PowerShell saves.
std::string Utf8Of(Bytes text, const std::string& name);
// It may be a pipe.
std::string ReadText(const std::string& path);
void MakeFolder(const std::string& path);
void WriteAtomically(const std::string& path, std::initializer_list<Bytes> pieces);

// Files that replace the old ones all together, or not at all.
class FileSet {
 public:
  void Add(const std::string& path, std::initializer_list<Bytes> pieces);
  void Commit();

 private:
  std::deque<std::string> paths_;
  std::deque<AtomicFile> files_;
};

}  // namespace tallow::cli
