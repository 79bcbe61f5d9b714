// What the code for Windows shares.
#pragma once

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>

#include <cstdlib>
#include <cwchar>

#include "runtime/platform/system.h"

// MinGW's headers leave this out. Its older C library needs no handler.
#ifdef _UCRT
extern "C" _CRTIMP _invalid_parameter_handler __cdecl _set_thread_local_invalid_parameter_handler(
    _invalid_parameter_handler);
#endif

namespace tallow::os {

// A path as Windows takes it, whose functions for `char` would read it in the user's code page.
// It is absolute, and of any length. If the text is too long or not UTF-8, it names no file.
class WidePath {
 public:
  explicit WidePath(const char* path) {
    wchar_t given[kPathBytes];
    wchar_t full[kPathBytes];
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, kPathBytes) == 0)
      return;
    const DWORD length = GetFullPathNameW(given, kPathBytes, full, nullptr);
    if (length == 0 || length >= kPathBytes) return;
    // The prefix lifts the limit of 260 characters. Devices, such as NUL, have one already.
    const bool is_remote = full[0] == L'\\';
    const bool has_prefix = is_remote && (full[2] == L'?' || full[2] == L'.') && full[3] == L'\\';
    std::wcscpy(text_, has_prefix ? L"" : is_remote ? L"\\\\?\\UNC" : L"\\\\?\\");
    std::wcscat(text_, is_remote && !has_prefix ? full + 1 : full);
  }

  wchar_t* data() { return text_; }

 private:
  wchar_t text_[kPathBytes + 32] = {};
};

// While one exists, the C library answers a wrong argument with an error. It would end the process.
class LenientArguments {
 public:
  LenientArguments() = default;
  LenientArguments(const LenientArguments&) = delete;
  LenientArguments& operator=(const LenientArguments&) = delete;
  ~LenientArguments() { Exchange(before_); }

 private:
  static _invalid_parameter_handler Exchange(_invalid_parameter_handler handler) {
#ifdef _UCRT
    handler = _set_thread_local_invalid_parameter_handler(handler);
#endif
    return handler;
  }

  _invalid_parameter_handler before_ =
      Exchange([](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {});
};

// Sets errno from GetLastError unless the result is true, and gives the result.
bool Check(bool result);
// Takes the handle over, and gives -1 for one that is not valid.
int DescriptorOf(HANDLE handle);
HANDLE HandleOf(int descriptor);

// Permissions that leave out all but the user who owns the object.
class OwnerOnly {
 public:
  OwnerOnly();
  OwnerOnly(const OwnerOnly&) = delete;
  OwnerOnly& operator=(const OwnerOnly&) = delete;
  ~OwnerOnly();

  // It has no descriptor if there was no memory for one.
  SECURITY_ATTRIBUTES attributes = {sizeof(attributes), nullptr, FALSE};
};

}  // namespace tallow::os

#endif
