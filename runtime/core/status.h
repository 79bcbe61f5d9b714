// Errors: a one-word status, and a message that is written without a heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "runtime/core/tensor.h"

namespace tallow {

enum class Error : uint8_t {
  kNone = 0,
#define TALLOW_ERROR(number, name, cause, fix) name = (number),
#include "runtime/core/errors.def"
#undef TALLOW_ERROR
};

class [[nodiscard]] Status {
 public:
  constexpr Status() = default;
  constexpr explicit Status(Error error) : error_(error) {}
  constexpr bool ok() const { return error_ == Error::kNone; }
  constexpr Error error() const { return error_; }

 private:
  Error error_ = Error::kNone;
};

// Holds the message of the latest failure. A message that does not fit is cut short.
class Diagnostic {
 public:
  // Fills one {} of a format.
  class Argument {
   public:
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
    Argument(T number) : kind_(kNumber), number_(static_cast<int64_t>(number)) {}
    Argument(const char* text) : kind_(kText), text_(text) {}
    Argument(DType type) : Argument(TypeName(type)) {}
    Argument(const Shape& shape) : kind_(kShape), shape_(&shape) {}

   private:
    friend class Diagnostic;
    enum : uint8_t { kNumber, kText, kShape } kind_;
    union {
      int64_t number_;
      const char* text_;
      const Shape* shape_;
    };
  };

  Diagnostic() { text_[0] = '\0'; }

  // Starts a new message. The format may end in TALLOW_CAUSE and TALLOW_FIX, or else gets the
  // error's own from errors.def.
  template <typename... Arguments>
  Status Fail(Error error, const char* format, const Arguments&... arguments) {
    return Start(error, format, {arguments...});
  }

  template <typename... Arguments>
  void Append(const char* format, const Arguments&... arguments) {
    Write(format, {arguments...});
  }

  const char* text() const { return text_; }

 private:
  Status Start(Error error, const char* format, std::initializer_list<Argument> arguments);
  void Write(const char* format, std::initializer_list<Argument> arguments);
  void Write(const Argument& argument);
  void Put(char character);

#ifdef TALLOW_NO_MESSAGES
  char text_[1];
#else
  char text_[1024];
#endif
  size_t length_ = 0;
};

}  // namespace tallow

#define TALLOW_CAUSE(text) "\n  cause: " text
#define TALLOW_FIX(text) "\n  fix:   " text

// Firmware may define TALLOW_NO_MESSAGES, which leaves only the numbers of errors.def.
#ifdef TALLOW_NO_MESSAGES
#define TALLOW_FAIL(diagnostic, error, ...)                                           \
  (static_cast<void>(sizeof((diagnostic).Fail(::tallow::Error::error, __VA_ARGS__))), \
   ::tallow::Status(::tallow::Error::error))
#else
#define TALLOW_FAIL(diagnostic, error, ...) (diagnostic).Fail(::tallow::Error::error, __VA_ARGS__)
#endif

#define TALLOW_TRY(expression)                                                        \
  do {                                                                                \
    if (const ::tallow::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)
