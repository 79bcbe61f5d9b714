#include "compiler/frontends/pte/frontend.h"

#include "compiler/frontends/pte/importer.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler::pte {
namespace {

class Format final : public Frontend {
 public:
  const char* name() const override { return ".pte"; }
  bool Recognizes(Bytes file) const override { return IsExecuTorchFile(file) || IsDataFile(file); }

  void Import(const std::vector<SourceFile>& files, const ImportOptions& options,
              Module& module) const override {
    ModelBuilder model(module, options);
    ImportPrograms(files, model);
    model.Finish(files);
  }
};

}  // namespace

const Frontend& TheFrontend() {
  static const Format frontend;
  return frontend;
}

}  // namespace tallow::compiler::pte
