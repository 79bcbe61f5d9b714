// The family of operators that map each element on its own.
#pragma once

#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {

template <TypeSet kTypes, typename Attrs, typename Function>
Status MapElements(const KernelContext& call, const Function& function) {
  return Dispatch<kTypes>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    const Attrs attrs = Decode<Attrs>(call);
    const T* input = call.input(0).as<T>();
    T* output = call.output().as<T>();
    const int64_t count = call.output().count();
    for (int64_t i = 0; i < count; ++i) output[i] = function(input[i], attrs);
  });
}

}  // namespace tallow::ops

// The expression sees the element `x`, its type `T`, and the attributes `a`.
#define TALLOW_UNARY_WITH(Attrs, id, name, types, traits, ...)                              \
  const Operator k##id = Define<Attrs>(                                                     \
      name, types, {1}, CheckSameShape,                                                     \
      [](const KernelContext& call) {                                                       \
        return MapElements<types, Attrs>(call, [](auto x, [[maybe_unused]] const auto& a) { \
          using T = decltype(x);                                                            \
          return static_cast<T>(__VA_ARGS__);                                               \
        });                                                                                 \
      },                                                                                    \
      kElementwise | (traits))
#define TALLOW_UNARY(...) TALLOW_UNARY_WITH(NoAttrs, __VA_ARGS__)
