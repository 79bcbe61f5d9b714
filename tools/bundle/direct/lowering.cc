#include "tools/bundle/direct/lowering.h"

#include <cmath>
#include <cstring>
#include <iomanip>

#include "compiler/ir/failure.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {

using compiler::Join;
using compiler::Text;

int64_t Blob::Add(const void* data, size_t bytes) {
  const Bytes contents = {static_cast<const uint8_t*>(data), bytes};
  const uint64_t checksum = Checksum(contents);
  for (auto [at, end] = offsets_.equal_range(checksum); at != end; ++at) {
    if (at->second + bytes <= bytes_.size() &&
        std::equal(contents.begin(), contents.end(), bytes_.begin() + at->second))
      return at->second;
  }
  const auto offset = static_cast<int64_t>(bytes_.size());
  bytes_.insert(bytes_.end(), contents.begin(), contents.end());
  bytes_.resize(RoundUp(bytes_.size(), 8));
  offsets_.emplace(checksum, offset);
  return offset;
}

void Lowering::Lower(const Call& call) {
  const bool is_inexact = std::any_of(call.inputs.begin(), call.inputs.end(), [&](const auto& x) {
    return !x.is_constant() && list.storages[x.storage].is_inexact;
  });
  for (const Operand& output : call.outputs) list.storages[output.storage].is_inexact = is_inexact;
  for (const auto lower : {LowerIntegerLayer, LowerFloatLayer, LowerPool, LowerRecurrence,
                           LowerElementwise, LowerCopies, LowerReduction, LowerFft}) {
    if (lower(*this, call)) return;
  }
  CallPortableKernel(call);
}

Layer& Lowering::Begin(const Call& call, int64_t rows) {
  constexpr size_t kLongestName = 40;
  Layer& layer = layers.emplace_back(Layer{call.op->name});
  if (!call.module.empty())
    layer.name +=
        " " + Sanitized(call.module.substr(0, std::min(call.module.find(';'), kLongestName)));
  layer.rows = static_cast<int>(rows);
  if (call.overwritten >= 0 && list.Covers(call.input(call.overwritten))) {
    layer.overwritten = call.input(call.overwritten).storage;
    layer.output = call.output().storage;
  }
  return layer;
}

std::string Lowering::Read(const Operand& operand, Access access) {
  access.storage = operand.storage;
  access.offset += operand.offset;
  if (operand.is_constant()) {
    access.storage = static_cast<int>(list.storages.size());
    list.storages.push_back({Home::kConstant, static_cast<int64_t>(operand.bytes()),
                             parts_.blob.Add(operand.data, operand.bytes())});
  }
  layers.back().accesses.push_back(access);
  return Text("t", layers.back().accesses.size() - 1);
}

std::string Lowering::Write(const Operand& operand, Access access) {
  access.is_written = true;
  list.storages[operand.storage].written_rows = access.rows;
  return Read(operand, access);
}

std::string Lowering::Constant(const char* type, const void* data, size_t bytes) {
  return Text("TALLOW_CONSTANT(", type, ", ", parts_.blob.Add(data, bytes), ")");
}

std::string Lowering::Use(const char* header, const std::string& kernel, int code_bytes) {
  parts_.headers.insert(Text("kernels/bare/", header, ".h"));
  parts_.code_bytes[kernel] = code_bytes;
  return kernel;
}

int64_t Lowering::WrittenRows(const Operand& operand, int64_t count) const {
  const int rows = operand.is_constant() ? 1 : list.storages[operand.storage].written_rows;
  return rows > 1 && count % rows == 0 ? rows : 0;
}

Operand Lowering::WithOverrun(const Call& call, const Operand& operand) {
  if (operand.is_constant() || list.storages[operand.storage].home != Home::kInput) return operand;
  Operand copy = list.NewTensor(operand.type, operand.shape);
  Lower({&ops::kCopy, {operand}, {copy}, {}, {}, -1, call.module});
  return copy;
}

void Lowering::CallPortableKernel(const Call& call) {
  Layer& layer = Begin(call, 1);
  layer.may_fail = true;
  layer.scratch_bytes = static_cast<int64_t>(PortableCall(call).frame.scratch_bytes);
  std::vector<const Operator*>& operators = parts_.portable_operators;
  if (std::count(operators.begin(), operators.end(), call.op) == 0) operators.push_back(call.op);
  std::vector<std::string> tensors;
  const auto add = [&](const std::string& rows, const Tensor& tensor) {
    tensors.push_back(Text("{", rows, ".base, tallow::DType{", static_cast<int>(tensor.type),
                           "}, {", Join(tensor.shape), "}}"));
  };
  for (const Operand& input : call.inputs) add(Read(input), input);
  for (const Operand& output : call.outputs) add(Write(output), output);
  const std::string ints = Constant("int64_t", call.ints);
  layer.code =
      Text("const tallow::Tensor tensors[] = {\n    ", Join(tensors, ",\n    "), "};\n",
           "return tallow::firmware::CallKernel<", call.ints.size(),
           ">(tallow::ops::", IdentifierOf(*call.op), ", tensors, ", call.inputs.size(), ",\n    ",
           ints, ", {", Constant("double", call.floats), ", ", call.floats.size(), "}, ",
           layer.scratch_bytes > 0 ? "scratch" : "nullptr", ", &message);");
}

std::string Literal(double number) {
  if (std::isnan(number)) return "__builtin_nanf(\"\")";
  const auto narrow = static_cast<float>(number);
  if (std::isinf(narrow)) return narrow < 0 ? "(-__builtin_inff())" : "__builtin_inff()";
  const std::string digits = Text(std::scientific, std::setprecision(8), narrow, "F");
  return std::signbit(narrow) ? "(" + digits + ")" : digits;
}

}  // namespace tallow::bundle
