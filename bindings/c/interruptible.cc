// For the Python package, and in no header. Python acts on Ctrl-C only once a call has returned.
#include <atomic>
#include <csignal>

#include "tallow/tallow.h"

namespace {

// Only Python's main thread comes here.
std::atomic<tallow_executor*> running{nullptr};
std::atomic<int> handlers{0};
struct sigaction pythons_own;

void OnInterrupt(int number) {
  ++handlers;
  pythons_own.sa_handler(number);
  tallow_executor_cancel(running);
  --handlers;
}

}  // namespace

extern "C" TALLOW_API tallow_error* tallow_private_run_until_interrupted(
    tallow_executor* executor, const char* method, const tallow_tensor* inputs, size_t input_count,
    tallow_tensor* outputs, size_t output_count) {
  const bool chains = sigaction(SIGINT, nullptr, &pythons_own) == 0 &&
                      (pythons_own.sa_flags & SA_SIGINFO) == 0 &&
                      pythons_own.sa_handler != SIG_DFL && pythons_own.sa_handler != SIG_IGN;
  struct sigaction own = pythons_own;
  own.sa_handler = OnInterrupt;
  running = executor;
  if (chains) sigaction(SIGINT, &own, nullptr);
  tallow_error* error =
      tallow_executor_run(executor, method, inputs, input_count, outputs, output_count);
  if (chains) sigaction(SIGINT, &pythons_own, nullptr);
  running = nullptr;
  while (handlers > 0) {
    // One on another thread may still hold the executor.
  }
  return error;
}
