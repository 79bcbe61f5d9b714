#include "test/test_model.h"

#include <cstdio>
#include <cstring>
#include <fstream>

#include "api/targets.h"
#include "delegates/xnnpack/backend/backend.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/features.h"

namespace tallow::test {

Registry FullRegistry() {
  static constexpr const Backend* kBackends[] = {&xnnpack::kBackend};
  return {ops::All(), simd::kFastKernels, kBackends, simd::Cpu()};
}

xnnpack::Delegate EagerXnnpack() {
  return xnnpack::Delegate(std::map<std::string, std::string>{{"prefer", "xnnpack"}});
}

TestModel::TestModel()
    : method(module.methods.emplace_back()), builder(module, method.graph.nodes) {
  method.name = "forward";
}

compiler::SymInt TestModel::Batch() {
  method.bindings = {{compiler::SymInt::Of({"batch", {0, 64}, 2, false}), 0, 0}};
  return method.bindings[0].symbol;
}

Expr TestModel::Input(const Dims& shape, const std::string& name) {
  method.graph.inputs.push_back(module.NewValue(DType::kFloat32, shape));
  method.graph.inputs.back()->name = name;
  method.input_ranges.emplace_back();
  for (const compiler::SymInt& size : shape) method.input_ranges.back().push_back({size.bounds()});
  return builder(method.graph.inputs.back());
}

Expr TestModel::Constant(const Dims& shape, const std::vector<float>& values) {
  uint8_t* contents = nullptr;
  const compiler::Data data = compiler::Data::Allocate(values.size() * sizeof(float), &contents);
  std::memcpy(contents, values.data(), data.bytes.size());
  return builder.Constant(DType::kFloat32, shape, data);
}

uint32_t TestModel::At(const std::string& source) {
  module.origins.push_back({"aten.example.default", "layer", source});
  builder.set_debug_handle(module.origins.size() - 1);
  return builder.debug_handle();
}

compiler::Graph& TestModel::Finish(const std::vector<Expr>& outputs) {
  for (const Expr& output : outputs) {
    method.graph.outputs.push_back(output.value());
    method.output_names.emplace_back("y");
  }
  return method.graph;
}

File TestModel::Compile(bool with_xnnpack, const compiler::Quantization& quantization) {
  const std::string path = testing::TempDir() + "/model.tlw";
  const Targets targets(with_xnnpack ? "xnnpack" : "none", {{"prefer", "xnnpack"}},
                        quantization.precision, {});
  compiler::Options options;
  options.targets = targets.all();
  options.quantization = quantization;

  CompileModule(module, options, path);
  return ReadFile(path);
}

Floats::Floats(const Shape& shape, std::vector<float> values)
    : shape(shape), values(std::move(values)) {
  this->values.resize(shape.Count() + kTensorPadding / sizeof(float));
}

std::vector<float> ValuesOf(const Tensor& tensor) {
  return {tensor.as<float>(), tensor.as<float>() + tensor.count()};
}

std::vector<std::vector<float>> RunOnce(const File& file, std::vector<Floats> inputs) {
  std::vector<Tensor> tensors;
  for (Floats& input : inputs) tensors.push_back(input.tensor());
  Owned<Program> program;
  Owned<Executor> executor;
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Program::Load(file, FullRegistry(), Heap(), diagnostic, &program));
    TALLOW_TRY(Executor::Create(*program, Heap(), {}, diagnostic, &executor));
    return executor->Run(0, tensors, diagnostic);
  });
  std::vector<std::vector<float>> outputs;
  for (uint32_t i = 0; i < program->root().methods()->Get(0)->outputs()->size(); ++i) {
    outputs.push_back(ValuesOf(executor->output(0, i)));
  }
  return outputs;
}

bool IsAllDelegated(const File& file) {
  ProgramFile opened;
  compiler::ThrowIfFails(
      [&](Diagnostic& diagnostic) { return opened.Open(file, Heap(), diagnostic); });
  const auto& steps =
      *opened.body(opened.root().bodies() != nullptr ? opened.root().methods()->size() : 0)
           .code->instructions();
  return std::all_of(steps.begin(), steps.end(), [](const schema::Instruction* step) {
    return step->kind() == schema::InstructionKind::Delegate;
  });
}

File ReadFile(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

void WriteFile(const std::string& path, const File& file) {
  static_cast<void>(std::remove(path.c_str()));
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(file.data()), static_cast<std::streamsize>(file.size()));
}

void Reseal(File& file) {
  schema::Header header = {};
  std::memcpy(&header, file.data(), sizeof(header));
  for (schema::Section& section : header.sections) {
    if (FitsWithin(section.offset, section.bytes, file.size())) {
      section.checksum = Checksum({file.data() + section.offset, section.bytes});
    }
  }
  std::memcpy(file.data(), &header, sizeof(header));
}

}  // namespace tallow::test
