#include "tools/bundle/bundle.h"

#include <deque>
#include <set>

#include "api/report/report.h"
#include "compiler/ir/failure.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/base_body.h"
#include "tools/bundle/build_files.h"
#include "tools/bundle/direct/calls.h"
#include "tools/bundle/direct/direct.h"
#include "tools/bundle/executor_sources.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Failure;
using compiler::Text;

void CheckName(const std::string& name) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if (!name.empty() && name == Sanitized(name) && is_letter(name[0])) return;
  throw Failure(Error::kBadCall, Text("'", name, "' cannot be the name of a bundle"),
                "it begins the names of the C functions",
                "give --name a letter, followed by letters, digits and underscores");
}

void CheckRequest(const Request& request) {
  CheckName(request.name);
  std::set<std::string> names;
  for (const auto& [name, contents] : request.models) {
    if (names.insert(Upper(name)).second) continue;
    throw Failure(Error::kBadCall, Text("two models would have the name ", name, " in C"),
                  "each is named after its file", "rename one of the files");
  }
  if (request.takes_updates || (request.models.size() == 1 && request.further_operators.empty()))
    return;
  throw Failure(
      Error::kBadCall, "several models, and --operator, need --updatable",
      "only that kind of bundle has a runtime for other models",
      "add --updatable, or bundle each model alone; they then share their kernels when linked");
}

std::vector<const Operator*> OperatorsNamed(const std::vector<std::string>& names) {
  std::vector<const Operator*> operators;
  for (const std::string& name : names) {
    if (operators.emplace_back(FindOperator(name)) != nullptr) continue;
    throw Failure(Error::kBadCall, Text("there is no operator '", name, "'"),
                  "the name is misspelt", "use a name that tallow inspect shows for a model");
  }
  return operators;
}

Sources SourcesOf(const Request& request) {
  std::deque<ProgramFile> files;
  std::deque<std::vector<uint8_t>> trimmed;
  std::vector<NamedModel> models;
  for (auto [name, contents] : request.models) {
    report::OpenModel(contents, true, files.emplace_back());
    if (files.back().root().bodies() != nullptr) {
      contents = trimmed.emplace_back(KeepBaseBody(files.back()));
      report::OpenModel(contents, true, files.emplace_back());
    }
    RefuseIfHuge(contents.size());
    models.push_back({name, &files.back(), contents});
  }
  const std::string objection =
      request.takes_updates ? "it takes updates" : WhyNotDirect(files.back().root());
  if (objection.empty()) return DirectSources(files.back(), request.name);
  Sources sources = ExecutorSources(models, request.name, request.takes_updates,
                                    OperatorsNamed(request.further_operators));
  sources.kind = "the executor and its verifier, as " + objection;
  return sources;
}

}  // namespace

Bundle MakeBundle(const Request& request) {
  CheckRequest(request);
  const Sources sources = SourcesOf(request);
  Bundle bundle = {BuildFiles(request.name, sources), sources.kind, sources.footprint};
  const std::string comment = Text("/* ", kMark, " */\n");
  std::string includes;
  for (const auto& [name, text] : sources.headers) {
    bundle.files[name + ".h"] = comment + text;
    includes += Text("#include \"", name, ".h\"\n");
  }
  bundle.files[request.name + ".cc"] = comment + includes + sources.runtime;
  bundle.files[request.name + "_model.cc"] = comment + sources.arrays;
  bundle.files["THIRD_PARTY_LICENSES.txt"] = Text(kMark, "\n", Licenses());
  return bundle;
}

}  // namespace tallow::bundle
