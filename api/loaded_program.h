// A program with all that it needs on a system with files: its mapping, plugins and packed weights.
#pragma once

#include <atomic>

#include "api/plugins.h"
#include "api/session.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/packed_weights.h"

namespace tallow {

struct LoadedProgram {
  // Once `file` is open or `bytes` are set. The path may be null.
  Status Load(const char* path, const tallow_program_options& options, Diagnostic& diagnostic);
  // Before anything reads the model: fails if its file or its cache has been written to in place.
  Status CheckUnchanged(Diagnostic& diagnostic) const;
  // Before anything reads the weights. Only the first call takes time.
  Status CheckWeights(Diagnostic& diagnostic) const;

  // These two are for a session of this program. With a `partner`, it runs on that one's threads.
  Status Start(Session& session, const tallow_executor_options& options, const Session* partner,
               Diagnostic& diagnostic) const;
  Status Run(Session& session, const char* method, Span<const tallow_tensor> inputs,
             Span<tallow_tensor> outputs, Diagnostic& diagnostic) const;

  // A null name is "forward".
  Status FindMethod(const char* name, Diagnostic& diagnostic, const schema::Method** method) const;
  Status DescribePort(bool is_input, const char* name, size_t index, Diagnostic& diagnostic,
                      tallow_tensor_info* info) const;
  Status Count(Diagnostic& diagnostic, tallow_program_info* info) const;
  Status NameMethod(size_t index, Diagnostic& diagnostic, const char** name) const;
  Status DescribeMetadata(size_t index, Diagnostic& diagnostic, tallow_metadata* entry) const;
  Status DescribeState(size_t index, Diagnostic& diagnostic, tallow_tensor_info* info) const;

  mutable std::atomic<bool> has_sound_weights{false};
  mutable FileWatch watch;
  MappedFile file{watch};
  Bytes bytes;
  PluginRegistry plugin_registry;
  Owned<PackedWeights> packed;
  Owned<Program> program;
};

}  // namespace tallow
