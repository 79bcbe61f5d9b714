// A custom operator and a delegate, which need only tallow/plugin.h.
#include "tallow/plugin.h"

#include <cmath>
#include <cstring>
#include <new>
#include <string>
#include <vector>

namespace {

size_t Count(const tallow_tensor& tensor) {
  size_t count = 1;
  for (int i = 0; i < tensor.rank; ++i) count *= tensor.sizes[i];
  return count;
}

bool AreLikeFloats(const tallow_tensor& a, const tallow_tensor& b) {
  return a.type == TALLOW_FLOAT32 && b.type == TALLOW_FLOAT32 && Count(a) == Count(b);
}

// The operator: example.soft_clip(x, limit) is limit * tanh(x / limit).

const char* CheckSoftClip(const tallow_call* call) {
  const bool fits = call->input_count == 1 && call->output_count == 1 && call->float_count == 1 &&
                    AreLikeFloats(call->inputs[0], call->outputs[0]);
  return fits ? nullptr : "it takes one float32 tensor and a limit";
}

const char* RunSoftClip(const tallow_call* call) {
  const auto* input = static_cast<const float*>(call->inputs[0].data);
  auto* output = static_cast<float*>(call->outputs[0].data);
  const auto limit = static_cast<float>(call->floats[0]);
  for (size_t i = 0; i < Count(call->inputs[0]); ++i)
    output[i] = limit * std::tanh(input[i] / limit);
  return nullptr;
}

// The delegate: it takes chains of sin and cos, and runs each in one pass over memory. For each
// output, its blob has the input's number as one byte, a letter for each function, and a full stop.

struct Chain {
  size_t input;
  std::string functions;
};
using Chains = std::vector<Chain>;

const char* WhyNot(const tallow_node* node) {
  if (std::strcmp(node->name, "sin") != 0 && std::strcmp(node->name, "cos") != 0)
    return "it is neither sin nor cos";
  const tallow_tensor& input = node->call.inputs[0];
  return input.type == TALLOW_FLOAT32 && input.data == nullptr ? nullptr
                                                               : "it needs a float32 variable";
}

const char* Preprocess(const tallow_partition* partition) {
  if (partition->input_count > UINT8_MAX) return "the partition has too many inputs";
  std::vector<std::string> recipes(partition->value_count);
  for (size_t i = 0; i < partition->input_count; ++i) recipes[i] = static_cast<char>(i);
  for (size_t i = 0; i < partition->node_count; ++i) {
    const tallow_node& node = partition->nodes[i];
    recipes[node.output_ids[0]] = recipes[node.input_ids[0]] + node.name[0];
  }
  for (size_t i = 0; i < partition->output_count; ++i) {
    const std::string recipe = recipes[partition->output_ids[i]] + '.';
    partition->write(partition, recipe.data(), recipe.size());
  }
  return nullptr;
}

// No exception may leave a callback that runs on the device.
const char* Create(const void* blob, size_t size, void** instance) try {
  const std::string text(static_cast<const char*>(blob), size);
  Chains chains;
  for (size_t at = 0; at < size;) {
    const size_t end = text.find('.', at + 1);
    if (end == std::string::npos) return "its blob is cut short";
    chains.push_back({static_cast<uint8_t>(text[at]), text.substr(at + 1, end - at - 1)});
    at = end + 1;
  }
  *instance = new Chains(std::move(chains));
  return nullptr;
} catch (const std::bad_alloc&) {
  return "it is out of memory";
}

const char* Prepare(void* instance, const tallow_call* call) {
  const Chains& chains = *static_cast<Chains*>(instance);
  bool fits = chains.size() == call->output_count;
  for (size_t i = 0; fits && i < chains.size(); ++i) {
    fits = chains[i].input < call->input_count &&
           AreLikeFloats(call->inputs[chains[i].input], call->outputs[i]);
  }
  return fits ? nullptr : "the call does not fit its blob";
}

const char* Run(void* instance, const tallow_call* call) {
  const tallow_tensor* output = call->outputs;
  for (const Chain& chain : *static_cast<Chains*>(instance)) {
    for (size_t i = 0; i < Count(*output); ++i) {
      float x = static_cast<const float*>(call->inputs[chain.input].data)[i];
      for (const char function : chain.functions) x = function == 's' ? std::sin(x) : std::cos(x);
      static_cast<float*>(output->data)[i] = x;
    }
    ++output;
  }
  return nullptr;
}

void Destroy(void* instance) { delete static_cast<Chains*>(instance); }

constexpr tallow_operator kOperator = {"example.soft_clip", CheckSoftClip, RunSoftClip};
constexpr tallow_delegate kDelegate = {"waves", WhyNot, Preprocess, Create, Prepare, Run, Destroy};
constexpr tallow_plugin kPlugin = {sizeof(tallow_plugin), &kOperator, 1, &kDelegate, 1};

}  // namespace

const tallow_plugin* tallow_plugin_entry() { return &kPlugin; }
