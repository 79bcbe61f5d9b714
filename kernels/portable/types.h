// From a run-time element type to code for that type.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/core/status.h"
#include "runtime/core/tensor.h"

namespace tallow::ops {

// Most arithmetic has only these types. The compiler casts narrower ones.
inline constexpr TypeSet kFloats = SetOf(DType::kFloat32) | SetOf(DType::kFloat64);
inline constexpr TypeSet kIntegers = SetOf(DType::kInt32) | SetOf(DType::kInt64);
inline constexpr TypeSet kNumbers = kFloats | kIntegers;
inline constexpr TypeSet kBools = SetOf(DType::kBool);
// Images and masks are large, so the cheapest operators take them as they are.
inline constexpr TypeSet kUnsigned = SetOf(DType::kUInt8) | kBools;

// Calls the function with a zero of the type's C++ type. A bool is a uint8_t, as a caller's memory
// may hold any byte.
template <TypeSet kTypes, typename Function>
Status Dispatch(DType type, const Function& function) {
  const auto call = [&](auto zero) {
    if constexpr (std::is_void_v<decltype(function(zero))>) {
      function(zero);
      return Status();
    } else {
      return function(zero);
    }
  };
  constexpr TypeSet kWanted = kTypes & kBuiltTypes;
  if constexpr (Contains(kWanted, DType::kFloat32)) {
    if (type == DType::kFloat32) return call(float{});
  }
  if constexpr (Contains(kWanted, DType::kFloat64)) {
    if (type == DType::kFloat64) return call(double{});
  }
  if constexpr (Contains(kWanted, DType::kInt64)) {
    if (type == DType::kInt64) return call(int64_t{});
  }
  if constexpr (Contains(kWanted, DType::kInt32)) {
    if (type == DType::kInt32) return call(int32_t{});
  }
  if constexpr (Contains(kWanted, DType::kInt8)) {
    if (type == DType::kInt8) return call(int8_t{});
  }
  if constexpr ((kWanted & kUnsigned) != 0) {
    if (Contains(kUnsigned, type)) return call(uint8_t{});
  }
  return Status(Error::kInternal);  // CheckCall lets no other type through
}

// For code that only moves elements: calls the function with an unsigned zero of that width.
template <typename Function>
void DispatchWidth(int bytes, const Function& function) {
  switch (bytes) {
    case 1:
      return function(uint8_t{});
    case 2:
      return function(uint16_t{});
    case 4:
      return function(uint32_t{});
    default:
      return function(uint64_t{});
  }
}

}  // namespace tallow::ops
