#include "compiler/frontends/import.h"

#include <set>

#include "compiler/frontends/onnx/frontend.h"
#include "compiler/frontends/pt2/frontend.h"
#include "compiler/frontends/pte/frontend.h"
#include "compiler/frontends/tflite/frontend.h"
#include "compiler/ir/example_call.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler {

namespace {

const Frontend& FrontendOf(const SourceFile& file) {
  const Frontend* const frontends[] = {&Pt2Frontend(), &tflite::TheFrontend(), &pte::TheFrontend(),
                                       &onnx::TheFrontend()};
  std::vector<std::string> names;
  for (const Frontend* frontend : frontends) {
    if (frontend->Recognizes(file.contents->bytes())) return *frontend;
    names.emplace_back(frontend->name());
  }
  const FileKind kind = IdentifyFile(file.contents->bytes());
  throw Failure(
      Error::kForeignFile,
      Text("'", file.path, "' is not a model that Tallow can compile (", Join(names), ")"),
      Text("it is ", kind.description), kind.fix != nullptr ? kind.fix : kAdviceToExport);
}

}  // namespace

void Import(const std::vector<Source>& sources, const ImportOptions& options, Module& module) {
  if (sources.empty()) throw Failure::Usual(Error::kBadCall, "there is no method to compile");
  std::vector<SourceFile> files;
  for (const Source& source : sources) {
    const auto contents = std::make_shared<MappedFile>();
    ThrowIfFails(
        [&](Diagnostic& diagnostic) { return contents->Open(source.path.c_str(), diagnostic); });
    files.push_back({source, contents});
    if (&FrontendOf(files.back()) != &FrontendOf(files[0]))
      throw Failure::Usual(Error::kBadCall, "the methods of one program must come in one format");
  }
  FrontendOf(files[0]).Import(files, options, module);
  std::set<std::string> names;
  for (const Method& method : module.methods) {
    if (!names.insert(method.name).second)
      throw Failure::Usual(Error::kBadCall, Text("two methods have the name '", method.name, "'"));
    CheckGraph(method.graph);
  }
}

}  // namespace tallow::compiler
