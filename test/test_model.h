// Builds, compiles and runs small graphs for the C++ tests.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/failure.h"
#include "delegates/xnnpack/preprocess/delegate.h"
#include "gmock/gmock.h"
#include "runtime/executor/executor.h"
#include "runtime/platform/heap.h"
#include "test/turns.h"

#define ASSERT_OK(status, diagnostic) ASSERT_TRUE((status).ok()) << (diagnostic).text()

namespace tallow::test {

using compiler::Dims;
using compiler::Expr;
using File = std::vector<uint8_t>;

// All kernels, and XNNPACK.
Registry FullRegistry();

// The delegate, set to take all that it can.
xnnpack::Delegate EagerXnnpack();

// One method, "forward", of float32 inputs.
class TestModel {
 public:
  TestModel();

  // The first dimension of the first input, from 0 to 64. Inputs that have it must come first.
  compiler::SymInt Batch();
  Expr Input(const Dims& shape, const std::string& name = "x");
  Expr Constant(const Dims& shape, const std::vector<float>& values);
  // Nodes from here on come from this line.
  uint32_t At(const std::string& source);
  compiler::Graph& Finish(const std::vector<Expr>& outputs);
  File Compile(bool with_xnnpack, const compiler::Quantization& quantization = {});

  compiler::Module module;
  compiler::Method& method;
  compiler::Builder builder;
};

// Floats with the padding that delegates need.
struct Floats {
  Floats(const Shape& shape, std::vector<float> values);
  Tensor tensor() { return {values.data(), DType::kFloat32, shape}; }

  Shape shape;
  std::vector<float> values;
};

std::vector<float> ValuesOf(const Tensor& tensor);

// Loads the file, and runs it once.
std::vector<std::vector<float>> RunOnce(const File& file, std::vector<Floats> inputs);

// Whether the first method's first body calls no kernel.
bool IsAllDelegated(const File& file);

File ReadFile(const std::string& path);
// Makes a new file, as the old one may be mapped.
void WriteFile(const std::string& path, const File& file);

// Makes the checksums right again after a change.
void Reseal(File& file);

template <typename Function>
std::string MessageOf(const Function& function) {
  try {
    function();
  } catch (const compiler::Failure& failure) {
    return failure.what();
  }
  return "nothing was thrown";
}

}  // namespace tallow::test
