#pragma once

#include <atomic>
#include <mutex>

#include "runtime/core/span.h"
#include "runtime/platform/system.h"

namespace tallow {

// Notices when a mapped file is written to in place. Any thread may ask.
class FileWatch {
 public:
  FileWatch() = default;
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  // Once, before the part is read. It takes a descriptor of its own, and sets errno if it cannot.
  bool Start(int descriptor, uint64_t offset, uint64_t length);

  // Stands for this very file and part, as last seen. It is 0 unless the watch has started.
  uint64_t stamp() const { return stamp_; }

  // False for good once the part has changed. It costs one system call. Only if the file's times
  // have moved, as by touch too, does it ask `is_intact`, which may then read the part.
  bool Holds(FunctionRef<bool()> is_intact);

 private:
  uint64_t StampOf(const os::FileInfo& info) const;

  std::atomic<int> descriptor_{-1};
  std::atomic<uint64_t> stamp_{0};
  std::atomic<bool> has_changed_{false};
  std::mutex mutex_;
  uint64_t offset_ = 0;
  uint64_t end_ = 0;
  // As last seen.
  os::Nanoseconds written_ = 0;
  uint64_t links_ = 0;
};

}  // namespace tallow
