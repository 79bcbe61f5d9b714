// All of the runtime's memory comes from an Allocator that its caller passes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "runtime/core/span.h"
#include "runtime/core/status.h"

namespace tallow {

// Of tensor data: a cache line on hosts, and the widest load on a microcontroller.
inline constexpr size_t kDataAlignment = sizeof(void*) == 8 ? 64 : 16;

constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

class Allocator {
 public:
  // Gives memory aligned to kDataAlignment, or null.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory) = 0;

 protected:
  ~Allocator() = default;
};

// Hands out pieces of one block, and takes none back.
class Arena final : public Allocator {
 public:
  // What an array takes of an aligned block.
  template <typename T>
  static constexpr size_t Room(size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    return static_cast<size_t>(RoundUp(count * sizeof(T), kDataAlignment));
  }

  explicit Arena(Span<uint8_t> block) : block_(block) {}
  void* Allocate(size_t bytes) override;
  void Free(void* /*memory*/) override {}
  size_t used() const { return used_; }

 private:
  Span<uint8_t> block_;
  size_t used_ = 0;
};

// Allocates room for `count` elements, or explains that it cannot.
Status AllocateElements(Allocator& allocator, uint64_t count, size_t element_bytes,
                        Diagnostic& diagnostic, void** memory);

struct Deleter {
  template <typename T>
  void operator()(T* object) const {
    object->~T();
    allocator->Free(object);
  }
  Allocator* allocator = nullptr;
};

template <typename T>
using Owned = std::unique_ptr<T, Deleter>;

// Makes a T in the allocator's memory. `Base` is T or its first base.
template <typename T, typename Base, typename... Arguments>
Status New(Allocator& allocator, Diagnostic& diagnostic, Owned<Base>* result,
           Arguments&&... arguments) {
  void* memory = nullptr;
  TALLOW_TRY(AllocateElements(allocator, 1, sizeof(T), diagnostic, &memory));
  *result = Owned<Base>(new (memory) T(std::forward<Arguments>(arguments)...), {&allocator});
  return {};
}

// Owns elements in an allocator's memory.
template <typename T>
class Array {
 public:
  Array() = default;
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { Clear(); }

  // Replaces the contents with `count` zeroed elements. Leaves the array empty if it fails.
  Status Reset(Allocator& allocator, uint64_t count, Diagnostic& diagnostic) {
    TALLOW_TRY(ResetUnwritten(allocator, count, diagnostic));
    std::uninitialized_value_construct_n(data_, size_);
    return {};
  }

  // The same, but the caller makes the elements.
  Status ResetUnwritten(Allocator& allocator, uint64_t count, Diagnostic& diagnostic) {
    Clear();
    if (count == 0) return {};
    void* memory = nullptr;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    TALLOW_TRY(AllocateElements(allocator, count, sizeof(T), diagnostic, &memory));
    allocator_ = &allocator;
    data_ = static_cast<T*>(memory);
    size_ = static_cast<size_t>(count);
    return {};
  }

  // As Reset, but keeps an array that is large enough.
  Status Reserve(Allocator& allocator, uint64_t count, Diagnostic& diagnostic) {
    return count <= size_ ? Status() : Reset(allocator, count, diagnostic);
  }

  void Clear() {
    if (data_ == nullptr) return;
    std::destroy_n(data_, size_);
    allocator_->Free(static_cast<void*>(data_));
    data_ = nullptr;
    size_ = 0;
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  Allocator* allocator_ = nullptr;
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tallow
