// For the Python package, and in no header. Python acts on Ctrl-C only once a call has returned.
#include <atomic>
#include <csignal>

#include "tallow/tallow.h"

namespace {

// Only Python's main thread comes here.
std::atomic<tallow_executor*> running{nullptr};
std::atomic<int> handlers{0};
using Handler = void (*)(int);
std::atomic<Handler> pythons_own{nullptr};

void OnInterrupt(int number) {
  ++handlers;
  pythons_own.load()(number);
  tallow_executor_cancel(running);
  --handlers;
}

// Null unless it is a plain function.
Handler PresentHandler() {
#ifdef _WIN32
  const Handler handler = std::signal(SIGINT, SIG_GET);
#else
  struct sigaction action = {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || (action.sa_flags & SA_SIGINFO) != 0)
    return nullptr;
  const Handler handler = action.sa_handler;
#endif
  return handler != SIG_DFL && handler != SIG_IGN ? handler : nullptr;
}

void SetHandler(Handler handler) {
#ifdef _WIN32
  std::signal(SIGINT, handler);
#else
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  action.sa_handler = handler;
  sigaction(SIGINT, &action, nullptr);
#endif
}

}  // namespace

extern "C" TALLOW_API tallow_error* tallow_private_run_until_interrupted(
    tallow_executor* executor, const char* method, const tallow_tensor* inputs, size_t input_count,
    tallow_tensor* outputs, size_t output_count) {
  const Handler before = PresentHandler();
  running = executor;
  if (before != nullptr) {
    pythons_own = before;
    SetHandler(OnInterrupt);
  }
  tallow_error* error =
      tallow_executor_run(executor, method, inputs, input_count, outputs, output_count);
  if (before != nullptr) SetHandler(before);
  running = nullptr;
  while (handlers > 0) {
    // One on another thread may still hold the executor.
  }
  return error;
}
