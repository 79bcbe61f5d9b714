// The tasks throw, so that running out of memory is an error too. Their C ABI catches.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "runtime/core/status.h"

namespace tallow::tasks {

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::string text;
  const auto append = [&](const auto& part) {
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(part)>>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

class Failure : public std::runtime_error {
 public:
  // The message is whole, with its cause and fix.
  Failure(Error error, const std::string& message) : runtime_error(message), error_(error) {}
  Failure(Error error, std::string_view what, std::string_view cause, std::string_view fix)
      : Failure(error, Text(what, TALLOW_CAUSE(""), cause, TALLOW_FIX(""), fix)) {}

  Error error() const { return error_; }

 private:
  Error error_;
};

}  // namespace tallow::tasks
