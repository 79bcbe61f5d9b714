// From calls to layers: the source of each, and the rows of tensors that it reads and writes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/bundle/direct/calls.h"

namespace tallow::bundle {

// Beyond this, the table of a tensor's rows would take too much flash.
inline constexpr int64_t kMostRows = 256;

// A layer's row y uses the rows from y * stride - before, as many as `extent`.
struct Access {
  int rows = 1;      // as which it sees the storage; with 1, any row uses all of it
  int64_t step = 0;  // in bytes, from row to row, if the storage is in one piece
  int stride = 1;
  int before = 0;
  int extent = 1;
  bool is_written = false;
  int storage = 0;
  int64_t offset = 0;
};

struct Layer {
  std::string name;
  // Statements for the rows from `first` to `end`. They see `scratch`, and the Rows t0, t1 and so
  // on for the accesses.
  std::string code = {};
  std::vector<Access> accesses = {};
  int rows = 1;
  int band = 1;    // so many rows at a time fill its tiles
  int linger = 0;  // a row's inputs may be read until so many further rows have been written
  int64_t scratch_bytes = 0;
  int overwritten = -1;  // a storage whose memory its first output may have
  int output = -1;
  bool may_fail = false;  // its code may return an error's number
};

// All constants of a bundle.
class Blob {
 public:
  // Gives the offset, which is a multiple of 8. Equal contents are stored once.
  int64_t Add(const void* data, size_t bytes);
  template <typename T>
  int64_t Add(const std::vector<T>& elements) {
    return Add(elements.data(), elements.size() * sizeof(T));
  }
  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  std::vector<uint8_t> bytes_;
  std::multimap<uint64_t, int64_t> offsets_;  // by checksum
};

// What all methods of a bundle need.
struct Parts {
  Blob blob;
  std::set<std::string> headers;
  std::map<std::string, int> code_bytes;  // of each kernel, roughly, on a Cortex-M4 at -Os
  std::vector<const Operator*> portable_operators;
};

class Lowering {
 public:
  Lowering(CallList& list, Parts& parts) : list(list), parts_(parts) {}

  // Adds the layers of a call.
  void Lower(const Call& call);

  // The others add to the layer that has been begun last.
  Layer& Begin(const Call& call, int64_t rows);
  // Gives the name of the Rows.
  std::string Read(const Operand& operand, Access access = {});
  std::string Write(const Operand& operand, Access access = {});
  // Gives an expression for a pointer to the copy in flash.
  std::string Constant(const char* type, const void* data, size_t bytes);
  template <typename T>
  std::string Constant(const char* type, const std::vector<T>& elements) {
    return Constant(type, elements.data(), elements.size() * sizeof(T));
  }
  // Notes that the layer calls a kernel of this header in kernels/bare, and gives its name.
  std::string Use(const char* header, const std::string& kernel, int code_bytes);

  // How the layer before has cut the operand, if that divides `count`, and otherwise 0.
  int64_t WrittenRows(const Operand& operand, int64_t count) const;
  // Adds a copy if the operand is the caller's, which no kernel may read past.
  Operand WithOverrun(const Call& call, const Operand& operand);

  CallList& list;
  std::vector<Layer> layers;

 private:
  void CallPortableKernel(const Call& call);

  Parts& parts_;
};

// A float as C++ source.
std::string Literal(double number);

// Each gives false, and adds nothing, unless it can take the call.
bool LowerIntegerLayer(Lowering& lowering, const Call& call);
bool LowerFloatLayer(Lowering& lowering, const Call& call);
bool LowerPool(Lowering& lowering, const Call& call);
bool LowerRecurrence(Lowering& lowering, const Call& call);
bool LowerElementwise(Lowering& lowering, const Call& call);
bool LowerCopies(Lowering& lowering, const Call& call);
bool LowerReduction(Lowering& lowering, const Call& call);
bool LowerFft(Lowering& lowering, const Call& call);

// Makes each Fourier transform of a real signal read that, without the zeros for imaginary parts.
void FindRealFfts(CallList& list);

}  // namespace tallow::bundle
