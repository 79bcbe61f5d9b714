#include "compiler/compile.h"

#include "compiler/bodies.h"
#include "compiler/emit/emit.h"
#include "compiler/frontends/import.h"
#include "compiler/ir/dim_order.h"
#include "compiler/ir/failure.h"
#include "compiler/ir/limits.h"
#include "compiler/ir/paths.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {

std::vector<std::string> Compile(const std::vector<Source>& sources, const Options& options,
                                 const std::string& output) {
  for (const Source& source : sources) RefuseToReplace({source.path}, output);
  RefuseToReplace({options.quantization.calibration}, output);
  uint64_t metadata_bytes = 0;
  Module module;
  module.custom_operators = options.custom_operators;
  module.pattern_matches = options.pattern_matches;
  module.metadata = options.metadata;
  for (const auto& [key, value] : options.metadata) {
    if (key.find('\0') != std::string::npos)
      throw Failure::Usual(Error::kBadCall, "a key of the metadata has a zero character in it");
    kMetadataBytes.Check(metadata_bytes += key.size() + value.size());
  }
  if (options.progress) module.progress = options.progress;
  module.progress("reading the model");
  Import(sources, options.import, module);
  RefuseToReplace(module.other_files, output);
  CompileModule(module, options, output);
  std::vector<std::string> notes;
  for (const Origin& origin : module.origins) {
    if (!origin.why_float.empty())
      notes.push_back(Text(origin.Place(), " stays in float, as ", origin.why_float));
  }
  return notes;
}

void CheckSupport(const std::vector<Source>& sources, const Options& options) {
  Module module;
  module.custom_operators = options.custom_operators;
  Import(sources, {}, module);
}

void CompileModule(Module& module, const Options& options, const std::string& output) {
  UseDefaultDimOrder(module);
  PrepareQuantization(module, options.quantization);
  Optimize(module);
  Sections sections;
  const Bodies bodies = MakeBodies(module, options, sections.weights);
  module.progress("planning memory");
  Emit(module, options.order, options.strip, sections, bodies);
  module.progress("writing the file");
  WriteFile(sections, output);
}

}  // namespace tallow::compiler
