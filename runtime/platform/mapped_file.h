#pragma once

#include "runtime/core/span.h"
#include "runtime/core/status.h"

namespace tallow {

class FileWatch;

// A file or a part of one, mapped read-only.
class MappedFile {
 public:
  MappedFile() = default;
  // It starts the watch as it opens.
  explicit MappedFile(FileWatch& watch) : watch_(&watch) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  // Only one of these two may succeed, once.
  Status Open(const char* path, Diagnostic& diagnostic);
  Status OpenPart(int descriptor, uint64_t offset, uint64_t length, Diagnostic& diagnostic);
  Bytes bytes() const { return bytes_; }
  // The file's ctime less its mtime, when it was opened.
  double seconds_from_write_to_change() const { return seconds_from_write_to_change_; }

  // Hints, which do not change what can be read: that the file will be read in long runs, that all
  // of a part is about to be read, and that its pages need not stay in this process.
  void PreferHugePages() const;
  void Populate(Bytes part) const;
  void Release(Bytes part) const;

 private:
  Status Map(int descriptor, uint64_t offset, uint64_t length, const char* name,
             Diagnostic& diagnostic);

  FileWatch* watch_ = nullptr;
  Bytes pages_;  // from the page in which the bytes begin
  Bytes bytes_;
  double seconds_from_write_to_change_ = 0;
};

}  // namespace tallow
