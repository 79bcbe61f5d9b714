#pragma once

#include <map>
#include <memory>
#include <string>

#include "compiler/ir/graph.h"
#include "runtime/platform/mapped_file.h"

namespace tallow::compiler {

// A zip file. Entries that are stored and aligned, as PyTorch writes them, are used where they lie.
class ZipArchive {
 public:
  struct Entry {
    uint64_t directory_position;
    uint64_t number;
  };

  // It may unzip to `most_compression` times its size, and 256 MiB.
  ZipArchive(std::shared_ptr<const MappedFile> file, std::string path,
             uint64_t most_compression = 32);
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;

  const std::map<std::string, Entry>& entries() const { return entries_; }
  // Without `is_aligned`, any stored entry stays where it lies, and has no padding after it.
  Data Read(const std::string& name, bool is_aligned = true);
  [[noreturn]] void FailDamaged(const std::string& detail) const;

 private:
  std::shared_ptr<const MappedFile> file_;
  std::string path_;
  std::unique_ptr<void, int (*)(void*)> zip_;
  std::map<std::string, Entry> entries_;
  uint64_t most_compression_;
  uint64_t unzipped_bytes_ = 0;
};

}  // namespace tallow::compiler
