#include "compiler/frontends/onnx/frontend.h"

#include "compiler/frontends/onnx/importer.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler::onnx {
namespace {

class Format final : public Frontend {
 public:
  const char* name() const override { return ".onnx"; }
  bool Recognizes(Bytes file) const override { return IsOnnxFile(file); }

  void Import(const std::vector<SourceFile>& files, const ImportOptions& options,
              Module& module) const override {
    ModelBuilder model(module, options);
    for (const SourceFile& file : files) Importer(file, model).Run();
    model.Finish(files);
  }
};

}  // namespace

const Frontend& TheFrontend() {
  static const Format frontend;
  return frontend;
}

}  // namespace tallow::compiler::onnx
