// What the two libraries of native methods share. After any call that may throw, those return at
// once, as JNI allows little else while an exception is pending.
#pragma once

#include <jni.h>

#include <cstdio>
#include <memory>
#include <new>
#include <string_view>

#include "tallow/tallow.h"

namespace tallow::jni {

// Has null data if the array is null, or if there is no memory for it.
class Text {
 public:
  Text(JNIEnv* env, jbyteArray array)
      : env_(env),
        array_(array),
        data_(array != nullptr && env->ExceptionCheck() == JNI_FALSE
                  ? env->GetByteArrayElements(array, nullptr)
                  : nullptr) {}
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;
  ~Text() {
    if (data_ != nullptr) env_->ReleaseByteArrayElements(array_, data_, JNI_ABORT);
  }

  const char* get() const { return reinterpret_cast<const char*>(data_); }

 private:
  JNIEnv* env_;
  jbyteArray array_;
  jbyte* data_;
};

inline bool HasThrown(JNIEnv* env) { return env->ExceptionCheck() == JNI_TRUE; }

inline jbyteArray BytesOf(JNIEnv* env, std::string_view text) {
  const auto length = static_cast<jsize>(text.size());
  jbyteArray array = env->NewByteArray(length);
  if (array != nullptr)
    env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(text.data()));
  return array;
}

// Throws the error, unless it is null.
inline bool Failed(JNIEnv* env, jclass native, tallow_error* error) {
  if (error == nullptr) return false;
  const jint code = tallow_error_code(error);
  jbyteArray message = BytesOf(env, tallow_error_message(error));
  tallow_error_free(error);
  if (message == nullptr) return true;
  jmethodID make = env->GetStaticMethodID(native, "failure", "(I[B)Lorg/tallow/TallowException;");
  if (make == nullptr) return true;
  jobject exception = env->CallStaticObjectMethod(native, make, code, message);
  if (!HasThrown(env)) env->Throw(static_cast<jthrowable>(exception));
  return true;
}

template <typename T>
T* From(jlong address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Java holds pointers as longs.
  return reinterpret_cast<T*>(static_cast<uintptr_t>(address));
}

// As DeviceInfo.java reads it.
template <typename T>
jbyteArray DescribeDevice(JNIEnv* env, jclass native, tallow_error* (*ask)(T*, tallow_device_info*),
                          jlong object) {
  tallow_device_info info = {};
  if (Failed(env, native, ask(From<T>(object), &info))) return nullptr;
  char text[1024];
  std::snprintf(text, sizeof(text), "%d\n%s\n%s", static_cast<int>(info.device), info.name,
                info.reason);
  return BytesOf(env, text);
}

inline jlong AddressOf(const void* pointer) {
  return static_cast<jlong>(reinterpret_cast<uintptr_t>(pointer));
}

template <typename T>
std::unique_ptr<T[]> NewArray(JNIEnv* env, jsize count) {
  std::unique_ptr<T[]> array(new (std::nothrow) T[count]);
  jclass error = array == nullptr ? env->FindClass("java/lang/OutOfMemoryError") : nullptr;
  if (error != nullptr) env->ThrowNew(error, "cannot describe the arguments");
  return array;
}

}  // namespace tallow::jni
