// Weights in the form that a kernel wants, kept once for all of a program's executors and shapes.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/core/span.h"
#include "runtime/core/tensor.h"

namespace tallow {

class Budget;

// All that decides the packed bytes, apart from the CPU and the build. Two layers can share their
// weights and still differ in layout.
struct PackingKey {
  const char* packer = "";  // at most 31 characters
  Tensor weight;
  const void* bias = nullptr;
  std::array<int64_t, 11> ints = {};  // as many as a 2-D convolution has
  uint64_t bytes = 0;                 // so that no file can make a kernel read past an entry
};

// Any thread may use it. What it holds never moves, and has kTensorPadding after it.
class PackedStore {
 public:
  // Whether the data is among the program's weights. Only those can be in a key.
  virtual bool IsConstant(const void* data) const = 0;
  virtual const void* Find(const PackingKey& key) = 0;
  // Memory to pack into, or null. It must then go to Insert or to Discard. The budget, if there is
  // one, pays for what is kept.
  virtual void* Reserve(uint64_t bytes, Budget* budget) = 0;
  // Gives the data that stands for the key, which another thread may have packed first.
  virtual const void* Insert(const PackingKey& key, void* reserved) = 0;
  virtual void Discard(void* reserved) = 0;

  // These two are for a backend with memory of its own. The first says that some weights need not
  // stay in this process. The second gives the folder for caches, or null.
  virtual void Release(Bytes /*weights*/) {}
  virtual const char* cache_folder() const { return nullptr; }

 protected:
  ~PackedStore() = default;
};

}  // namespace tallow
