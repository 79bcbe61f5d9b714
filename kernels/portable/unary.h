// The family of operators that map each element on its own.
#pragma once

#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {

template <TypeSet kTypes, typename Function>
Status MapElements(const Call& call, const Function& function) {
  return Dispatch<kTypes>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    T parameters[3] = {};
    std::copy(call.floats.begin(), call.floats.end(), parameters);
    const T* input = call.input(0).as<T>();
    T* output = call.output().as<T>();
    const int64_t count = call.output().count();
    for (int64_t i = 0; i < count; ++i) output[i] = function(input[i], parameters);
  });
}

}  // namespace tallow::ops

// The expression sees the element `x`, its type `T`, and the float attributes `p`.
#define TALLOW_UNARY(id, name, types, parameter_count, ...)                                        \
  const Operator k##id = {name,                                                                    \
                          types,                                                                   \
                          {1, 0, parameter_count},                                                 \
                          CheckSameShape,                                                          \
                          [](const Call& call) {                                                   \
                            return MapElements<types>(call,                                        \
                                                      [](auto x, [[maybe_unused]] const auto* p) { \
                                                        using T = decltype(x);                     \
                                                        return static_cast<T>(__VA_ARGS__);        \
                                                      });                                          \
                          },                                                                       \
                          kElementwise}
