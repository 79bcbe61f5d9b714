#include "compiler/compile.h"

#include "compiler/emit/emit.h"
#include "compiler/import/importer.h"
#include "compiler/ir/failure.h"
#include "compiler/ir/output_path.h"
#include "compiler/partition/partition.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

std::vector<ExportedProgram> ReadAll(const std::vector<Source>& sources) {
  std::vector<ExportedProgram> all;
  std::set<std::string> names;
  for (const Source& source : sources) {
    std::vector<ExportedProgram> programs = ReadPt2(source.path);
    for (ExportedProgram& program : programs) {
      if (programs.size() == 1) program.name = source.method.empty() ? "forward" : source.method;
      if (!names.insert(program.name).second) {
        throw Failure::Usual(Error::kBadCall,
                             Text("two methods have the name '", program.name, "'"));
      }
      for (auto& [name, weight] : program.weights) {
        if (const auto found = source.identities.find(name); found != source.identities.end())
          weight.identity = found->second;
      }
      all.push_back(std::move(program));
    }
  }
  if (all.empty()) throw Failure::Usual(Error::kBadCall, "there is no method to compile");
  return all;
}

}  // namespace

std::vector<std::string> Compile(const std::vector<Source>& sources, const Options& options,
                                 const std::string& output) {
  for (const Source& source : sources) RefuseToReplace({source.path}, output);
  RefuseToReplace({options.quantization.calibration}, output);
  Module module;
  module.custom_operators = options.custom_operators;
  module.pattern_matches = options.pattern_matches;
  if (options.progress) module.progress = options.progress;
  module.progress("reading the model");
  Import(ReadAll(sources), options.state_as_inputs, module);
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
  Import(ReadAll(sources), false, module);
}

void CompileModule(Module& module, const Options& options, const std::string& output) {
  PrepareQuantization(module, options.quantization);
  Optimize(module);
  QuantizeActivations(module, options.quantization);
  if (options.delegates.empty()) QuantizeWeights(module, options.quantization);
  Sections sections;
  for (const Delegate* delegate : options.delegates) {
    if (delegate->DefersToKernels()) FuseForKernels(module, !options.prefers_size);
    if (delegate == options.delegates.front()) QuantizeWeights(module, options.quantization);
    module.progress(Text("partitioning for ", delegate->backend().name));
    Partition(module, *delegate, options.disabled_ops, sections.weights);
  }
  module.progress("planning memory");
  Emit(module, options.order, options.strip, sections);
  module.progress("writing the file");
  WriteFile(sections, output);
}

}  // namespace tallow::compiler
