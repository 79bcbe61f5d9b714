// Everything that a hosted program may call: Tallow's own tables, and plugins adapted to them.
#pragma once

#include "runtime/executor/registry.h"
#include "tallow/plugin.h"

namespace tallow {

Status LoadPlugin(const char* path, Diagnostic& diagnostic, const tallow_plugin** plugin);

// A call as a plugin sees it, in memory of at least `Bytes(call)`.
struct PluginCall {
  static size_t Bytes(const KernelContext& call);
  static tallow_call Make(const KernelContext& call, void* memory);
};

struct PluginBackend : Backend {
  const tallow_delegate* delegate;
};

class PluginRegistry {
 public:
  // The plugins must outlive this object.
  Status Assemble(Span<const tallow_plugin* const> plugins, Diagnostic& diagnostic);

  Registry registry() const;
  Span<const Operator* const> custom_operators() const;
  Span<const PluginBackend> plugin_backends() const { return plugin_backends_; }

 private:
  struct PluginOperator : Operator {
    const tallow_operator* callbacks;
  };

  Status Add(const tallow_operator& callbacks, size_t index, Diagnostic& diagnostic);
  Status Add(const tallow_delegate& delegate, size_t index, Diagnostic& diagnostic);

  Array<PluginOperator> plugin_operators_;
  Array<PluginBackend> plugin_backends_;
  Array<const Operator*> operators_;
  Array<const Backend*> backends_;
};

}  // namespace tallow
