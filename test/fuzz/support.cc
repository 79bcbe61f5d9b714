#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstring>

#include "test/fuzz/fuzzers.h"

namespace tallow::fuzz {
namespace {

struct Watchdog {
  void Watch() {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      const std::lock_guard<std::mutex> lock(mutex);
      if (cancel && ++ticks > 5) cancel();
    }
  }

  std::mutex mutex;
  std::function<void()> cancel;
  int ticks = 0;
};

void SetDeadline(std::function<void()> cancel) {
  static Watchdog* const watchdog = [] {
    auto* made = new Watchdog;
    std::thread(&Watchdog::Watch, made).detach();
    return made;
  }();
  const std::lock_guard<std::mutex> lock(watchdog->mutex);
  watchdog->cancel = std::move(cancel);
  watchdog->ticks = 0;
}

}  // namespace

Deadline::Deadline(std::function<void()> cancel) { SetDeadline(std::move(cancel)); }
Deadline::~Deadline() { SetDeadline(nullptr); }

int64_t Random::Near(int64_t number) {
  const auto bits = static_cast<uint64_t>(number);
  switch (Below(10)) {
    case 0:
    case 1:
    case 2:
      return static_cast<int64_t>(Below(10)) - 1;
    case 3:
    case 4:
      return static_cast<int64_t>(bits + Below(5) - 2);
    case 5:
      return static_cast<int64_t>(OneIn(2) ? bits * 2 : bits / 2);
    case 6:
      return static_cast<int64_t>(Below(300));
    case 7:
      return static_cast<int64_t>(0 - bits);
    default: {
      constexpr int kPowers[] = {7, 8, 15, 16, 20, 24, 29, 30, 31, 32, 40, 46, 62, 63};
      const uint64_t edge = (uint64_t{1} << kPowers[Below(std::size(kPowers))]) - Below(3);
      return static_cast<int64_t>(OneIn(4) ? 0 - edge : edge);
    }
  }
}

void Fill(const Tensor& tensor, uint32_t variant) {
  constexpr double kOddFloats[] = {NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-40, 3e9, -1e19};
  constexpr int64_t kOddIntegers[] = {-1,        INT64_MIN, INT64_MAX, INT32_MIN,
                                      INT32_MAX, 255,       64,        -128};
  const int bytes = ElementBytes(tensor.type);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const uint32_t hash = static_cast<uint32_t>(i + variant) * 2654435761U >> 8;
    const bool is_odd = variant != 0 && hash % 5 == 0;
    const double real = is_odd ? kOddFloats[hash / 5 % 8] : hash % 33 / 8.0 - 2;
    const int64_t integer = is_odd ? kOddIntegers[hash / 5 % 8] : hash % (1 + variant % 3);
    const auto single = static_cast<float>(real);
    const void* from = &integer;
    if (tensor.type == DType::kFloat32) from = &single;
    if (tensor.type == DType::kFloat64) from = &real;
    std::memcpy(tensor.as<uint8_t>() + i * bytes, from, bytes);
  }
}

std::string PathOf(Bytes contents) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, contents.data(), contents.size(), 0) !=
                                           static_cast<ssize_t>(contents.size()))
    std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

}  // namespace tallow::fuzz
