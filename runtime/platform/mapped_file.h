#pragma once

#include "runtime/core/span.h"
#include "runtime/core/status.h"

namespace tallow {

// A whole file, mapped read-only.
class MappedFile {
 public:
  MappedFile() = default;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  // May succeed only once.
  Status Open(const char* path, Diagnostic& diagnostic);
  Bytes bytes() const { return bytes_; }

  // Hints about a part of the file: that all of it is about to be read, and that its pages need not
  // stay in this process. Neither changes what can be read.
  void Populate(Bytes part) const;
  void Release(Bytes part) const;

 private:
  Bytes bytes_;
};

}  // namespace tallow
