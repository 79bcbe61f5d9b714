#include "tools/cli/page.h"

#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "tools/cli/files.h"

namespace tallow::cli {
namespace {

using compiler::Failure;
using compiler::Text;

#include "tools/cli/page/parts.inc"  // kStyle and kScript

std::vector<const Json*> OperatorsOf(const Json& method) {
  std::vector<const Json*> operators;
  for (const Json& instruction : method.at("instructions")) {
    if (instruction.at("kind") == "kernel") operators.push_back(&instruction);
    if (instruction.at("kind") != "delegate") continue;
    for (const Json& node : instruction.at("nodes")) operators.push_back(&node);
  }
  return operators;
}

// Only what the page shows. It throws a Json::exception on another kind of file.
std::optional<Json> MatchProfile(const Json& bench, const Json& report) {
  for (const Json& method : report.at("methods")) {
    if (method.at("name") != bench.at("method").get<std::string>()) continue;
    const std::vector<const Json*> operators = OperatorsOf(method);
    Json steps = Json::array();
    for (const Json& step : bench.at("profile")) {
      const auto id = step.at("id").get<size_t>();
      const auto name = step.at("operator").get<std::string>();
      // A profile may come from a stripped copy of the model.
      const auto module = step.at("module").get<std::string>();
      if (id >= operators.size() || (name != "delegate" && operators[id]->at("operator") != name) ||
          (!module.empty() && operators[id]->value("module", module) != module))
        return std::nullopt;
      steps.push_back({{"id", id},
                       {"kernel", step.at("kernel").get<std::string>()},
                       {"ms", step.at("ms").get<double>()},
                       {"gflops", step.at("gflops").get<double>()}});
    }
    return Json{{"method", method.at("name")},
                {"threads", bench.at("threads").get<int>()},
                {"median_ms", bench.at("median_ms").get<double>()},
                {"steps", steps}};
  }
  return std::nullopt;
}

Json ReadProfile(const Json& report, const InspectArguments& arguments) {
  const std::string fix =
      Text("tallow bench ", arguments.model, " --profile --json >", arguments.profile);
  const std::string text = ReadText(arguments.profile);
  try {
    // A copy of deeply nested JSON would overflow the stack, and a profile is shallow.
    const auto is_shallow = [](int depth, auto /*event*/, const Json& /*value*/) {
      return depth < 8;
    };
    if (std::optional<Json> profile = MatchProfile(Json::parse(text, is_shallow), report))
      return *profile;
  } catch (const Json::exception&) {
    throw Failure(Error::kBadCall, Text("'", arguments.profile, "' is no profile"),
                  "it is not the JSON of tallow bench, or --profile was left out", fix);
  }
  throw Failure(Error::kBadCall, Text("'", arguments.profile, "' does not fit this model"),
                "it is of another model, or of one compiled with other options", fix);
}

// Inside a script element, only a < could end the data or begin markup.
std::string Inert(const Json& data) {
  std::string text;
  for (const char c : report::Dump(data, -1, true))
    text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

}  // namespace

void WritePage(const Json& report, const InspectArguments& arguments) {
  compiler::RefuseToReplace({arguments.model, arguments.profile}, arguments.html);
  const Json data = {
      {"name", compiler::ParsePath(arguments.model).filename().u8string()},
      {"report", report},
      {"profile", arguments.profile.empty() ? Json() : ReadProfile(report, arguments)}};
  const std::string page =
      Text(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Tallow</title>
<style>)",
           kStyle, R"(</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script id="data" type="application/json">)",
           Inert(data), "</script>\n<script type=\"module\">", kScript, "</script>\n");
  WriteAtomically(arguments.html, {BytesOf(page.data(), page.size())});
}

}  // namespace tallow::cli
