#pragma once

#include "compiler/ir/graph.h"

namespace tallow::compiler {

// The elements of a constant.
template <typename T>
Span<const T> ElementsOf(const Value& value) {
  const Bytes bytes = value.constant ? value.constant->bytes : Bytes();
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <typename T>
Data DataOf(const std::vector<T>& elements) {
  uint8_t* contents = nullptr;
  const Data data = Data::Allocate(elements.size() * sizeof(T), &contents);
  std::copy(elements.begin(), elements.end(), reinterpret_cast<T*>(contents));
  return data;
}

}  // namespace tallow::compiler
