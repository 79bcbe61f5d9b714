#include "compiler/quantize/samples.h"

#include <cmath>

#include "compiler/ir/failure.h"

namespace tallow::compiler {
namespace {

std::string Describe(const Tensor& tensor) {
  return Text(TypeName(tensor.type), " [", Join(tensor.shape), "]");
}

[[noreturn]] void Refuse(const std::string& what, const std::string& cause,
                         const std::string& fix) {
  throw Failure(Error::kBadCall, "the calibration data " + what, cause, fix);
}

void CheckType(const NumpyArray& array, const Value& input) {
  const Tensor& tensor = array.tensor;
  if (tensor.type != input.type) {
    Refuse(Text("for '", input.name, "' is ", Describe(tensor)),
           "the model takes " + input.Describe(), "convert it, for example with astype");
  }
}

void CheckFinite(const NumpyArray& sample, const Value& input) {
  if (input.type != DType::kFloat32) return;
  const std::vector<uint8_t> bytes = sample.Copy();
  const auto* floats = reinterpret_cast<const float*>(bytes.data());
  if (!std::all_of(floats, floats + sample.tensor.count(),
                   [](float x) { return std::isfinite(x); })) {
    Refuse(Text("for '", input.name, "' holds NaN or infinity"), "no scale fits such a number",
           "leave out those samples, or mend what made them");
  }
}

// Cuts an array along its first dimension: a stack of samples, or a long batch.
std::vector<NumpyArray> Split(const NumpyArray& array, const Value& input) {
  const Shape& whole = array.tensor.shape;
  const bool is_stack = whole.rank == input.rank() + 1;
  Shape shape;
  for (int i = is_stack ? 1 : 0; i < whole.rank; ++i) shape.Append(whole[i]);
  int64_t count = is_stack ? whole[0] : 1;
  if (!is_stack && shape.rank > 0 && shape.rank == input.rank()) {
    const SymInt& batch = input.shape[0];
    const int64_t rows =
        batch.is_constant() ? batch.constant() : std::max<int64_t>(batch.bounds().min, 1);
    const bool is_one = !batch.is_constant() && whole[0] <= batch.bounds().max;
    if (!is_one && rows > 0 && whole[0] % rows == 0) count = whole[0] / (shape[0] = rows);
  }
  bool fits = shape.rank == input.rank();
  for (int i = 0; fits && i < shape.rank; ++i)
    fits = !input.shape[i].is_constant() || input.shape[i] == shape[i];
  if (!fits) {
    Refuse(Text("for '", input.name, "' is ", Describe(array.tensor)),
           "the model takes " + input.Describe(),
           "stack such inputs along a new first dimension, or join them along the batch");
  }
  std::vector<NumpyArray> parts(count,
                                {{nullptr, array.tensor.type, shape}, array.owner, array.file});
  for (int64_t i = 0; i < count; ++i)
    parts[i].tensor.data = array.tensor.as<uint8_t>() + i * parts[i].tensor.bytes();
  return parts;
}

// Compares the parts between slashes, and puts 2 before 10.
bool ComesBefore(const std::string& a, const std::string& b) {
  const auto parts = [](const std::string& key) {
    std::vector<std::pair<size_t, std::string>> all;
    std::istringstream stream(key);
    for (std::string part; std::getline(stream, part, '/');) all.emplace_back(part.size(), part);
    return all;
  };
  return parts(a) < parts(b);
}

struct Example {
  NumpyArray array;
  size_t stream;
};

// Those of the arrays NAME, NAME/... and NAME/STREAM/..., under the first name that any array has.
std::vector<Example> SamplesOf(NumpyFile& arrays, const Method& method, size_t index) {
  const Value& input = *method.graph.inputs[index];
  const std::string position = Text("arr_", index);
  std::vector<std::string> names = {Text(method.name, ".", input.name),
                                    Text(method.name, ".", position), input.name, position};
  if (index == 0) names.emplace_back();  // a .npy file
  for (const std::string& name : names) {
    std::vector<std::string> keys;
    for (const std::string& key : arrays.names()) {
      if (key == name || key.rfind(name + "/", 0) == 0) keys.push_back(key);
    }
    std::sort(keys.begin(), keys.end(), ComesBefore);
    std::map<std::string, size_t> streams;
    std::vector<Example> samples;
    for (const std::string& key : keys) {
      const size_t stream =
          streams.emplace(key.substr(0, key.rfind('/')), streams.size()).first->second;
      const NumpyArray array = arrays.Read(key);
      CheckType(array, input);
      for (NumpyArray& part : Split(array, input)) {
        CheckFinite(part, input);
        samples.push_back({std::move(part), stream});
      }
    }
    if (!samples.empty()) return samples;
  }
  std::vector<std::string> keys;
  for (const std::string& key : arrays.names()) {
    if (keys.size() < 8) keys.push_back(Text("'", key, "'"));
  }
  Refuse(Text("has no sample for the input '", input.name, "' of the method '", method.name, "'"),
         keys.empty() ? "it is empty" : "it has " + Join(keys),
         Text("give some, as in numpy.savez(file, ", input.name, "=...)"));
}

}  // namespace

std::vector<Sample> ReadSamples(const Module& module, const std::string& path) {
  NumpyFile arrays(path);
  std::vector<Sample> all;
  for (size_t index = 0; index < module.methods.size(); ++index) {
    const Method& method = module.methods[index];
    std::vector<Sample> samples(1);
    for (size_t i = 0; i < method.input_ranges.size(); ++i) {
      const std::vector<Example> own = SamplesOf(arrays, method, i);
      if (i == 0) samples.resize(own.size());
      if (own.size() != samples.size()) {
        Refuse(Text("has ", samples.size(), " samples of '", method.graph.inputs[0]->name, "' and ",
                    own.size(), " of '", method.graph.inputs[i]->name, "'"),
               "each sample needs all inputs", "give as many of each");
      }
      for (size_t k = 0; k < own.size(); ++k) {
        samples[k].inputs.push_back(own[k].array);
        samples[k].stream = std::max(samples[k].stream, own[k].stream);
      }
    }
    for (size_t k = 0; k < samples.size(); ++k)
      all.push_back({index, k, samples[k].stream, std::move(samples[k].inputs)});
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Sample& a, const Sample& b) { return a.stream < b.stream; });
  return all;
}

}  // namespace tallow::compiler
