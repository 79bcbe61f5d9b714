#include "runtime/core/status.h"

#include <cstring>

namespace tallow {

Status Diagnostic::Start(Error error, const char* format,
                         std::initializer_list<Argument> arguments) {
  length_ = 0;
  Write(format, arguments);
  if (std::strstr(format, TALLOW_CAUSE("")) != nullptr) return Status(error);
  switch (error) {
    case Error::kNone:
      break;
#define TALLOW_ERROR(number, name, cause, fix)      \
  case Error::name:                                 \
    Write(TALLOW_CAUSE(cause) TALLOW_FIX(fix), {}); \
    break;
#include "runtime/core/errors.def"
#undef TALLOW_ERROR
  }
  return Status(error);
}

void Diagnostic::Write(const char* format, std::initializer_list<Argument> arguments) {
  const Argument* next = arguments.begin();
  for (; *format != '\0'; ++format) {
    if (format[0] == '{' && format[1] == '}' && next != arguments.end()) {
      Write(*next++);
      ++format;
    } else {
      Put(*format);
    }
  }
}

void Diagnostic::Write(const Argument& argument) {
  switch (argument.kind_) {
    case Argument::kText:
      for (const char* at = argument.text_; *at != '\0'; ++at) Put(*at);
      break;
    case Argument::kShape:
      Put('[');
      for (int i = 0; i < argument.shape_->rank; ++i) {
        Append(i == 0 ? "{}" : ", {}", (*argument.shape_)[i]);
      }
      Put(']');
      break;
    case Argument::kNumber: {
      auto magnitude = static_cast<uint64_t>(argument.number_);
      if (argument.number_ < 0) {
        Put('-');
        magnitude = 0 - magnitude;
      }
      uint64_t unit = 1;
      while (magnitude / unit >= 10) unit *= 10;
      for (; unit != 0; unit /= 10) Put(static_cast<char>('0' + magnitude / unit % 10));
    }
  }
}

void Diagnostic::Put(char character) {
  if (length_ + 1 >= sizeof(text_)) return;
  text_[length_++] = character;
  text_[length_] = '\0';
}

}  // namespace tallow
