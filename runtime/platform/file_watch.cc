#include "runtime/platform/file_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "runtime/platform/packed_file.h"

namespace tallow {
namespace {

// Linux stamps files with a clock that ticks only every few milliseconds. Until the next tick, a
// further write would leave the times as they are.
void AwaitNextTick([[maybe_unused]] const struct stat& info) {
#ifdef CLOCK_REALTIME_COARSE
  constexpr int kMostNaps = 50;
  constexpr int kNapMicroseconds = 250;
  const timespec change = TimeOfChange(info);
  for (int nap = 0; nap < kMostNaps; ++nap) {
    timespec now = {};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    const double age = std::difftime(now.tv_sec, change.tv_sec) +
                       1e-9 * static_cast<double>(now.tv_nsec - change.tv_nsec);
    // A file from the future was stamped by another machine's clock.
    if (age > 0 || age < -1e-6 * kMostNaps * kNapMicroseconds) return;
    usleep(kNapMicroseconds);
  }
#endif
}

}  // namespace

#ifdef __APPLE__
timespec TimeOfWriting(const struct stat& info) { return info.st_mtimespec; }
timespec TimeOfChange(const struct stat& info) { return info.st_ctimespec; }
#else
timespec TimeOfWriting(const struct stat& info) { return info.st_mtim; }
timespec TimeOfChange(const struct stat& info) { return info.st_ctim; }
#endif

FileWatch::~FileWatch() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool FileWatch::Start(int descriptor, uint64_t offset, uint64_t length) {
  struct stat info = {};
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0 || fstat(descriptor_, &info) != 0) return false;
  AwaitNextTick(info);
  offset_ = offset;
  end_ = offset + length;
  written_ = TimeOfWriting(info);
  links_ = info.st_nlink;
  stamp_ = StampOf(info);
  return true;
}

uint64_t FileWatch::StampOf(const struct stat& info) const {
  const auto word = [](auto number) { return static_cast<uint64_t>(number); };
  const timespec write = TimeOfWriting(info);
  const timespec change = TimeOfChange(info);
  const uint64_t facts[] = {word(info.st_dev),   word(info.st_ino),    word(info.st_size),
                            word(info.st_nlink), word(write.tv_sec),   word(write.tv_nsec),
                            word(change.tv_sec), word(change.tv_nsec), offset_};
  return QuickChecksum(BytesOf(&facts)) | 1;
}

bool FileWatch::Holds(FunctionRef<bool()> is_intact) {
  struct stat info = {};
  const auto is_as_seen = [&] {
    const int descriptor = descriptor_;
    return descriptor < 0 || (fstat(descriptor, &info) == 0 && StampOf(info) == stamp_);
  };
  if (is_as_seen()) return !has_changed_;
  const std::lock_guard<std::mutex> lock(mutex_);
  info = {};
  if (has_changed_ || is_as_seen()) return !has_changed_;
  const timespec written = TimeOfWriting(info);
  const bool lost_a_name = info.st_nlink < links_ && written.tv_sec == written_.tv_sec &&
                           written.tv_nsec == written_.tv_nsec;
  // A file that has lost its last name cannot be opened for writing again.
  const bool is_gone = lost_a_name && info.st_nlink == 0;
  if (!is_gone) AwaitNextTick(info);
  // Reading a mapping past the file's end would crash.
  has_changed_ = static_cast<uint64_t>(info.st_size) < end_ || !(lost_a_name || is_intact());
  written_ = written;
  links_ = info.st_nlink;
  stamp_ = StampOf(info);
  if (is_gone) close(descriptor_.exchange(-1));
  return !has_changed_;
}

}  // namespace tallow
