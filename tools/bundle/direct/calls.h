// A method of fixed shapes as a list of calls. Unlike in the file, each result has a storage of its
// own, so that memory can be planned anew.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/operators.h"
#include "runtime/executor/program_file.h"

namespace tallow::bundle {

enum class Home : uint8_t { kArena, kInput, kState, kConstant };

struct Storage {
  Home home = Home::kArena;
  int64_t bytes = 0;
  int64_t place = 0;       // the number of an input or a state, or a constant's offset in the blob
  bool is_result = false;  // an output of the method, or an input that it writes
  // It follows from a Fourier transform, so it is the portable kernels' only to rounding.
  bool is_inexact = false;
  int written_rows = 1;
};

// Only a constant has data, and it has no storage.
struct Operand : Tensor {
  bool is_constant() const { return storage < 0; }

  int storage = -1;
  int64_t offset = 0;
  std::shared_ptr<void> owner = nullptr;  // of data that the file does not have
};

struct Call {
  // These three are for the decoder.
  const Operand& input(size_t index) const { return inputs[index]; }
  int64_t integer(size_t index) const { return ints[index]; }
  size_t int_count() const { return ints.size(); }
  const Operand& output(size_t index = 0) const { return outputs[index]; }

  template <typename Attrs>
  void Encode(Attrs attrs) {
    ints.clear();
    floats.clear();
    ops::Encoder<Call> encoder(*op, *this);
    attrs.Fields(encoder);
  }

  const Operator* op = nullptr;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<int64_t> ints = {};
  std::vector<double> floats = {};
  int overwritten = -1;  // an input whose memory the first output may have
  std::string module = {};
};

// A call as the portable kernels take it.
struct PortableCall {
  explicit PortableCall(const Call& call);
  PortableCall(const PortableCall&) = delete;
  PortableCall& operator=(const PortableCall&) = delete;

  std::vector<Tensor> tensors;  // the inputs, then the outputs
  std::vector<uint32_t> ids;
  Diagnostic diagnostic;
  Frame frame;
  KernelContext context;
};

struct CallList {
  Operand NewTensor(DType type, const Shape& shape);
  // Whether it is all of its storage.
  bool Covers(const Operand& operand) const;

  std::vector<Storage> storages;  // the method's inputs come first
  std::vector<Call> calls;
  std::vector<Operand> results;
};

// Why the program needs the executor, or nothing.
std::string WhyNotDirect(const schema::Program& program);

// Checks each call, and takes fused operators apart. A state that no method writes is a constant.
CallList ReadCalls(const ProgramFile& file, uint32_t method);

bool IsWritten(const schema::Program& program, uint32_t state);

}  // namespace tallow::bundle
