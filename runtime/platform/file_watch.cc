#include "runtime/platform/file_watch.h"

#include <chrono>
#include <thread>

#include "runtime/platform/packed_file.h"

namespace tallow {
namespace {

// Until the next tick of the clock that stamps files, a further write would leave the times as they
// are.
void AwaitNextTick(const os::FileInfo& info) {
  constexpr int kMostNaps = 64;
  constexpr os::Nanoseconds kNap = 250'000;
  for (int nap = 0; nap < kMostNaps; ++nap) {
    const os::Nanoseconds now = os::FileClock();
    // A file from the future was stamped by another machine's clock.
    if (info.changed < now || info.changed > now + kMostNaps * kNap) return;
    std::this_thread::sleep_for(std::chrono::nanoseconds(kNap));
  }
}

}  // namespace

FileWatch::~FileWatch() {
  if (descriptor_ >= 0) os::Close(descriptor_);
}

bool FileWatch::Start(int descriptor, uint64_t offset, uint64_t length) {
  os::FileInfo info = {};
  descriptor_ = os::Duplicate(descriptor);
  if (descriptor_ < 0 || !os::Describe(descriptor_, &info)) return false;
  AwaitNextTick(info);
  offset_ = offset;
  end_ = offset + length;
  written_ = info.written;
  links_ = info.links;
  stamp_ = StampOf(info);
  return true;
}

uint64_t FileWatch::StampOf(const os::FileInfo& info) const {
  const uint64_t facts[] = {info.device,
                            info.number,
                            info.size,
                            info.links,
                            static_cast<uint64_t>(info.written),
                            static_cast<uint64_t>(info.changed),
                            offset_};
  return QuickChecksum(BytesOf(&facts)) | 1;
}

bool FileWatch::Holds(FunctionRef<bool()> is_intact) {
  os::FileInfo info = {};
  const auto is_as_seen = [&] {
    const int descriptor = descriptor_;
    return descriptor < 0 || (os::Describe(descriptor, &info) && StampOf(info) == stamp_);
  };
  if (is_as_seen()) return !has_changed_;
  const std::lock_guard<std::mutex> lock(mutex_);
  info = {};
  if (has_changed_ || is_as_seen()) return !has_changed_;
  const bool lost_a_name = info.links < links_ && info.written == written_;
  // A file that has lost its last name cannot be opened for writing again.
  const bool is_gone = lost_a_name && info.links == 0;
  if (!is_gone) AwaitNextTick(info);
  // Reading a mapping past the file's end would crash.
  has_changed_ = info.size < end_ || !(lost_a_name || is_intact());
  written_ = info.written;
  links_ = info.links;
  stamp_ = StampOf(info);
  if (is_gone) os::Close(descriptor_.exchange(-1));
  return !has_changed_;
}

}  // namespace tallow
