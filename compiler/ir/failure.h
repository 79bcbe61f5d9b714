// The compiler runs on hosts only, so it throws. Its C ABI catches.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "runtime/core/status.h"

namespace tallow::compiler {

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <typename Items>
std::string Join(const Items& items, const char* separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    text += Text(first ? "" : separator, item);
    first = false;
  }
  return text;
}

class Failure : public std::runtime_error {
 public:
  // The message is whole, with its cause and fix.
  Failure(Error error, const std::string& message) : runtime_error(message), error_(error) {}
  Failure(Error error, const std::string& what, const std::string& cause, const std::string& fix)
      : Failure(error, what + TALLOW_CAUSE("") + cause + TALLOW_FIX("") + fix) {}

  // With the error's usual cause and fix.
  static Failure Usual(Error error, const std::string& what) {
    Diagnostic diagnostic;
    static_cast<void>(diagnostic.Fail(error, "{}", what.c_str()));
    return {error, diagnostic.text()};
  }

  Error error() const { return error_; }
  std::string headline() const {
    const std::string message = what();
    return message.substr(0, message.find('\n'));
  }

 private:
  Error error_;
};

[[noreturn]] inline void Unsupported(const std::string& what) {
  throw Failure::Usual(Error::kUnsupportedModel, what);
}

inline void Ensure(bool condition, const char* expectation) {
  if (!condition) throw Failure::Usual(Error::kInternal, Text("expected that ", expectation));
}

// Calls runtime code, which reports through a Status and a Diagnostic.
template <typename Function>
void ThrowIfFails(const Function& function) {
  Diagnostic diagnostic;
  const Status status = function(diagnostic);
  if (!status.ok()) throw Failure(status.error(), diagnostic.text());
}

}  // namespace tallow::compiler
