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

 private:
  Bytes bytes_;
};

}  // namespace tallow
