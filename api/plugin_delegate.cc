#include "api/plugin_delegate.h"

#include <deque>
#include <unordered_map>

#include "compiler/ir/example_call.h"
#include "compiler/ir/failure.h"

namespace tallow {
namespace {

using compiler::Failure;

// Describes nodes to a plugin, and holds the memory that the descriptions point to.
class Describer {
 public:
  uint32_t IdOf(const compiler::Value* value) {
    return ids_.try_emplace(value, ids_.size()).first->second;
  }
  size_t value_count() const { return ids_.size(); }

  const uint32_t* IdsOf(const std::vector<compiler::Value*>& values) {
    std::vector<uint32_t>& ids = id_lists_.emplace_back();
    for (const compiler::Value* value : values) ids.push_back(IdOf(value));
    return ids.data();
  }

  tallow_node Describe(const compiler::Node& node) {
    Diagnostic unused;
    const compiler::ExampleCall example(node, unused);
    std::vector<uint8_t>& memory = calls_.emplace_back(PluginCall::Bytes(example.call()));
    return {node.op->name, PluginCall::Make(example.call(), memory.data()), IdsOf(node.inputs),
            IdsOf(node.outputs)};
  }

 private:
  std::unordered_map<const compiler::Value*, uint32_t> ids_;
  std::deque<std::vector<uint32_t>> id_lists_;
  std::deque<std::vector<uint8_t>> calls_;
};

}  // namespace

PluginDelegate::PluginDelegate(const PluginBackend& backend) : backend_(backend) {
  if (backend.delegate->why_not != nullptr && backend.delegate->preprocess != nullptr) return;
  throw Failure(Error::kBadCall, compiler::Text("the delegate '", backend.name, "' cannot compile"),
                "its plugin was built for devices", "use a build that has why_not and preprocess");
}

std::string PluginDelegate::WhyNot(const compiler::Node& node) const {
  for (const compiler::SymInt& size : node.ints) {
    if (!size.is_constant()) return "its integers depend on an input's size";
  }
  Describer describer;
  const tallow_node described = describer.Describe(node);
  const char* reason = backend_.delegate->why_not(&described);
  if (reason == nullptr) return "";
  return *reason != '\0' ? reason : "the delegate does not take it";
}

compiler::Preprocessed PluginDelegate::Preprocess(compiler::Module& /*module*/,
                                                  compiler::Graph& partition,
                                                  compiler::ConstantPool& /*weights*/) const {
  compiler::Preprocessed result;
  Describer describer;
  for (const compiler::Value* input : partition.inputs) {
    if (!input->constant) describer.IdOf(input);
  }
  const size_t input_count = describer.value_count();
  std::vector<tallow_node> nodes;
  for (const compiler::Node* node : partition.nodes) {
    nodes.push_back(describer.Describe(*node));
    result.blob.debug_handles.push_back(node->debug_handle);
    result.blob.operators.emplace_back(node->op->name);
  }
  const auto write = [](const tallow_partition* self, const void* data, size_t size) {
    auto& blob = *static_cast<std::vector<uint8_t>*>(self->writer);
    blob.insert(blob.end(), static_cast<const uint8_t*>(data),
                static_cast<const uint8_t*>(data) + size);
  };
  const tallow_partition described = {nodes.data(),
                                      nodes.size(),
                                      describer.value_count(),
                                      input_count,
                                      describer.IdsOf(partition.outputs),
                                      partition.outputs.size(),
                                      write,
                                      &result.blob.data};
  if (const char* problem = backend_.delegate->preprocess(&described); problem != nullptr) {
    throw Failure::Usual(Error::kDelegateFailed, problem);
  }
  return result;
}

}  // namespace tallow
