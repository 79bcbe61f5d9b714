#include "compiler/frontends/tflite/frontend.h"

#include "compiler/frontends/tflite/importer.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler::tflite {
namespace {

class Format final : public Frontend {
 public:
  const char* name() const override { return ".tflite"; }
  bool Recognizes(Bytes file) const override { return IsLiteRtFile(file); }

  void Import(const std::vector<SourceFile>& files, const ImportOptions& options,
              Module& module) const override {
    ModelBuilder model(module, options);
    for (const SourceFile& file : files) ImportModel(file, model);
    model.Finish(files);
  }
};

}  // namespace

const Frontend& TheFrontend() {
  static const Format frontend;
  return frontend;
}

}  // namespace tallow::compiler::tflite
