#include "api/plugins.h"

#include <climits>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "api/built_in.h"
#include "api/gpu_library.h"
#include "api/session.h"
#include "kernels/cpu/features.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/system.h"

namespace tallow {
namespace {

Status Report(const char* message, const char* name, Error error, Diagnostic& diagnostic) {
  if (message == nullptr) return {};
  return diagnostic.Fail(
      error,
      "{}: {}" TALLOW_CAUSE("the plugin's own code reported this") TALLOW_FIX(
          "check the inputs, and that the plugin is the one the model was compiled with"),
      name, message);
}

Status RefusePlugin(const char* problem, Diagnostic& diagnostic) {
  return TALLOW_FAIL(diagnostic, kBadCall,
                     "a plugin {}" TALLOW_CAUSE("its tables are not as tallow/plugin.h asks")
                         TALLOW_FIX("correct the plugin, and pass it only once"),
                     problem);
}

// The struct as it was first released. A member that is added later may be read only from a plugin
// whose struct_size reaches it.
constexpr size_t kFirstPluginBytes = offsetof(tallow_plugin, delegate_count) + sizeof(size_t);

class PluginDelegateCall final : public DelegateCall {
 public:
  PluginDelegateCall(const tallow_delegate& delegate, Bytes blob)
      : delegate_(delegate), blob_(blob) {}
  ~PluginDelegateCall() override {
    if (is_created_) delegate_.destroy(instance_);
  }

  Status Create(Diagnostic& diagnostic) {
    if (!is_created_)
      TALLOW_TRY(Check(delegate_.create(blob_.data(), blob_.size(), &instance_), diagnostic));
    is_created_ = true;
    return {};
  }

  Status Prepare(const KernelContext& call) override {
    TALLOW_TRY(Create(call.diagnostic()));
    TALLOW_TRY(memory_.Reserve(Heap(), PluginCall::Bytes(call), call.diagnostic()));
    const tallow_call converted = PluginCall::Make(call, memory_.data());
    return Check(delegate_.prepare(instance_, &converted), call.diagnostic());
  }

  Status Run(const KernelContext& call) override {
    const tallow_call converted = PluginCall::Make(call, memory_.data());
    return Check(delegate_.run(instance_, &converted), call.diagnostic());
  }

 private:
  Status Check(const char* message, Diagnostic& diagnostic) const {
    return Report(message, delegate_.name, Error::kDelegateFailed, diagnostic);
  }

  const tallow_delegate& delegate_;
  Bytes blob_;
  void* instance_ = nullptr;
  bool is_created_ = false;
  Array<uint8_t> memory_;
};

class PluginSession final : public BackendSession {
 public:
  explicit PluginSession(const tallow_delegate& delegate) : delegate_(delegate) {}
  Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) override {
    return New<PluginDelegateCall>(Heap(), diagnostic, call, delegate_, blob);
  }

 private:
  const tallow_delegate& delegate_;
};

class PluginStore final : public BackendStore {
 public:
  explicit PluginStore(const tallow_delegate& delegate) : delegate_(delegate) {}
  Status Verify(Bytes blob, Diagnostic& diagnostic) override {
    return PluginDelegateCall(delegate_, blob).Create(diagnostic);
  }
  Status OpenSession(Allocator& allocator, ThreadPool* /*threads*/, Diagnostic& diagnostic,
                     Owned<BackendSession>* session) override {
    return New<PluginSession>(allocator, diagnostic, session, delegate_);
  }

 private:
  const tallow_delegate& delegate_;
};

template <typename Named>
bool HasName(Span<const Named* const> table, const char* name) {
  return std::any_of(table.begin(), table.end(), [&](const Named* entry) {
    return entry != nullptr && std::strcmp(entry->name, name) == 0;
  });
}

}  // namespace

Status LoadPlugin(const char* path, Diagnostic& diagnostic, const tallow_plugin** plugin) {
  char reason[512];
  void* entry = os::FindInLibrary(path, "tallow_plugin_entry", reason);
  if (entry == nullptr) {
    return TALLOW_FAIL(diagnostic, kFileAccess,
                       "cannot load the plugin '{}'" TALLOW_CAUSE("{}") TALLOW_FIX(
                           "give the path of a shared library that defines tallow_plugin_entry"),
                       path, reason);
  }
  *plugin = reinterpret_cast<decltype(&tallow_plugin_entry)>(entry)();
  return {};
}

size_t PluginCall::Bytes(const KernelContext& call) {
  return (call.input_count() + call.output_count()) * sizeof(tallow_tensor) +
         call.int_count() * sizeof(int64_t);
}

tallow_call PluginCall::Make(const KernelContext& call, void* memory) {
  auto* inputs = static_cast<tallow_tensor*>(memory);
  tallow_tensor* outputs = inputs + call.input_count();
  auto* ints = reinterpret_cast<int64_t*>(outputs + call.output_count());
  for (size_t i = 0; i < call.input_count(); ++i) inputs[i] = ExportTensor(call.input(i));
  for (size_t i = 0; i < call.output_count(); ++i) outputs[i] = ExportTensor(call.output(i));
  for (size_t i = 0; i < call.int_count(); ++i) ints[i] = call.integer(i);
  return {inputs,           call.input_count(), outputs,           call.output_count(), ints,
          call.int_count(), call.floats.data(), call.floats.size()};
}

Status PluginRegistry::Assemble(Span<const tallow_plugin* const> plugins, Diagnostic& diagnostic) {
  TALLOW_TRY(simd::CheckCpuMask(diagnostic));
  size_t operators = 0;
  size_t delegates = 0;
  for (const tallow_plugin* plugin : plugins) {
    if (plugin == nullptr || plugin->struct_size < kFirstPluginBytes) {
      return RefusePlugin("is null or has no struct_size", diagnostic);
    }
    operators += plugin->operator_count;
    delegates += plugin->delegate_count;
  }
  TALLOW_TRY(plugin_operators_.Reset(Heap(), operators, diagnostic));
  TALLOW_TRY(plugin_backends_.Reset(Heap(), delegates, diagnostic));
  const Registry own = BuiltIn();
  TALLOW_TRY(operators_.Reset(Heap(), operators + own.operators.size(), diagnostic));
  TALLOW_TRY(backends_.Reset(Heap(), delegates + own.backends.size() + 1, diagnostic));
  std::copy(own.operators.begin(), own.operators.end(), operators_.begin() + operators);
  std::copy(own.backends.begin(), own.backends.end(), backends_.begin() + delegates);
  operators = delegates = 0;
  for (const tallow_plugin* plugin : plugins) {
    for (size_t i = 0; i < plugin->operator_count; ++i)
      TALLOW_TRY(Add(plugin->operators[i], operators++, diagnostic));
    for (size_t i = 0; i < plugin->delegate_count; ++i)
      TALLOW_TRY(Add(plugin->delegates[i], delegates++, diagnostic));
  }
  backends_[backends_.size() - 1] = &kGpuInLibrary;
  return {};
}

Status PluginRegistry::Add(const tallow_operator& callbacks, size_t index, Diagnostic& diagnostic) {
  if (callbacks.name == nullptr || callbacks.check == nullptr || callbacks.run == nullptr) {
    return RefusePlugin("has an operator with a null field", diagnostic);
  }
  if (HasName<Operator>(operators_, callbacks.name))
    return RefusePlugin("repeats an operator's name", diagnostic);
  const KernelFunction check = [](const KernelContext& call) {
    Array<uint8_t> memory;
    TALLOW_TRY(memory.Reset(Heap(), PluginCall::Bytes(call), call.diagnostic()));
    call.ReserveScratch(memory.size());
    const tallow_call converted = PluginCall::Make(call, memory.data());
    const tallow_operator& own = *static_cast<const PluginOperator*>(call.op)->callbacks;
    return Report(own.check(&converted), own.name, Error::kBadOperands, call.diagnostic());
  };
  const KernelFunction run = [](const KernelContext& call) {
    const tallow_call converted = PluginCall::Make(call, call.scratch<void>());
    const tallow_operator& own = *static_cast<const PluginOperator*>(call.op)->callbacks;
    return Report(own.run(&converted), own.name, Error::kBadData, call.diagnostic());
  };
  constexpr Arity kAny = {0, Arity::kMany};
  plugin_operators_[index] = {
      {callbacks.name, kAnyType, {kAny, kAny, kAny, {1, Arity::kMany}}, check, run}, &callbacks};
  operators_[index] = &plugin_operators_[index];
  return {};
}

Status PluginRegistry::Add(const tallow_delegate& delegate, size_t index, Diagnostic& diagnostic) {
  if (delegate.name == nullptr || delegate.create == nullptr || delegate.prepare == nullptr ||
      delegate.run == nullptr || delegate.destroy == nullptr) {
    return RefusePlugin("has a delegate with a null field", diagnostic);
  }
  if (HasName<Backend>(backends_, delegate.name))
    return RefusePlugin("repeats a delegate's name", diagnostic);
  const auto open = [](const Backend& self, const Weights& /*weights*/, Allocator& allocator,
                       Diagnostic& messages, Owned<BackendStore>* store) {
    return New<PluginStore>(allocator, messages, store,
                            *static_cast<const PluginBackend&>(self).delegate);
  };
  plugin_backends_[index] = {{delegate.name, open}, &delegate};
  backends_[index] = &plugin_backends_[index];
  return {};
}

Registry PluginRegistry::registry() const {
  const char* portable = std::getenv("TALLOW_PORTABLE");
  if (portable != nullptr && std::strcmp(portable, "1") == 0)
    return {operators_, {}, backends_, simd::Cpu()};
  return {operators_, BuiltIn().fast_kernels, backends_, simd::Cpu()};
}

Span<const Operator* const> PluginRegistry::custom_operators() const {
  return {operators_.data(), plugin_operators_.size()};
}

}  // namespace tallow
