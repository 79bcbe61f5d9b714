#include "api/compile.h"

#include <cstring>

#include "api/report/report.h"
#include "api/targets.h"
#include "compiler/compile.h"
#include "compiler/frontends/refusals.h"
#include "compiler/ir/paths.h"
#include "nlohmann/json.hpp"
#include "runtime/platform/heap.h"

namespace tallow {
namespace {

using compiler::Failure;
using compiler::Text;
using compiler::ThrowIfFails;
using Json = nlohmann::json;
using Strings = std::vector<std::string>;

// JSON holds only UTF-8, and a path may be any bytes. So a path is text, or a list of bytes.
std::string PathOf(const Json& path) {
  if (path.is_string()) return path;
  const auto bytes = path.get<std::vector<uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

template <typename Choices>
auto Choose(const char* what, const std::string& name, const Choices& choices) {
  Strings known;
  for (const auto& [key, value] : choices) {
    if (name == key) return value;
    known.emplace_back(key);
  }
  throw Failure(Error::kBadCall, Text("there is no ", what, " '", name, "'"),
                "the name is misspelt", "choose from: " + compiler::Join(known));
}

// Gives what the user should hear of.
Strings CompileRequest(const Json& request, std::vector<const tallow_plugin*> plugins,
                       const compiler::Progress& progress) {
  // Those with an underscore are private to the Python package.
  const std::set<std::string> keys = {
      "sources",       "output",      "delegate",         "delegate_options",
      "disabled_ops",  "optimize",    "schedule",         "quantize",
      "quantize_skip", "calibration", "int8_io",          "plugins",
      "strip",         "_check_only", "_pattern_matches", "_state_as_inputs",
      "min_cosine",    "metadata",    "replaceable",      "input_shapes",
      "_taps"};
  for (const auto& [key, value] : request.items()) {
    if (keys.count(key) == 0)
      throw Failure::Usual(Error::kBadCall, Text("there is no option '", key, "'"));
  }
  PluginRegistry plugin_registry;
  ThrowIfFails([&](Diagnostic& diagnostic) {
    for (const Json& path : request.value("plugins", Json::array())) {
      TALLOW_TRY(LoadPlugin(PathOf(path).c_str(), diagnostic, &plugins.emplace_back()));
    }
    return plugin_registry.Assemble(plugins, diagnostic);
  });

  compiler::Options options;
  options.custom_operators = plugin_registry.custom_operators();
  options.disabled_ops = request.value("disabled_ops", std::set<std::string>());
  options.progress = progress;
  options.strip = request.value("strip", false);
  const std::string goal = request.value("optimize", "speed");
  if (goal != "speed" && goal != "size") {
    throw Failure(Error::kBadCall, Text("cannot optimize for '", goal, "'"), "the name is misspelt",
                  "choose from: speed, size");
  }
  options.prefers_size = goal == "size";
  options.order = Choose("schedule", request.value("schedule", "memory"), compiler::kOrderNames);
  options.quantization = {
      Choose("way to quantize", request.value("quantize", "none"), compiler::kPrecisionNames),
      request.value("quantize_skip", Strings()), PathOf(request.value("calibration", Json(""))),
      request.value("int8_io", false)};
  options.quantization.min_cosine = request.value("min_cosine", options.quantization.min_cosine);
  options.pattern_matches = request.value("_pattern_matches", options.pattern_matches);
  options.metadata = request.value("metadata", options.metadata);
  options.import.replaceable = request.value("replaceable", Strings());
  options.import.input_shapes = request.value("input_shapes", options.import.input_shapes);
  options.import.taps = request.value("_taps", false);
  options.import.state_as_inputs = request.value("_state_as_inputs", false);
  const Targets targets(request.value("delegate", "xnnpack"),
                        request.value("delegate_options", std::map<std::string, std::string>()),
                        options.quantization.precision, plugin_registry.plugin_backends());
  options.targets = targets.all();
  options.quantization.is_wide = request.value("quantize", "none") == "int16";
  options.quantization.is_for_firmware = options.targets.size() == 1;
  std::vector<compiler::Source> sources;
  for (const Json& source : request.at("sources")) {
    sources.push_back({PathOf(source.at("path")), source.value("method", ""),
                       source.value("_identities", std::map<std::string, std::string>())});
  }
  if (request.value("_check_only", false)) {
    compiler::CheckSupport(sources, options);
    return {};
  }
  const std::string output = PathOf(request.at("output"));
  for (const Json& path : request.value("plugins", Json::array()))
    compiler::RefuseToReplace({PathOf(path)}, output);
  return compiler::Compile(sources, options, output);
}

template <typename Function>
std::string Attempt(const Function& function, Error* error) {
  Json reply = {{"operators", Json::array()}};
  const auto describe = [&](const Failure& failure) {
    *error = failure.error();
    reply["error"] = failure.what();
  };
  try {
    return function();
  } catch (const compiler::Refusal& refusal) {
    describe(refusal);
    reply["operators"] = refusal.operators();
    reply["_nodes"] = refusal.nodes();
  } catch (const Failure& failure) {
    describe(failure);
  } catch (const Json::exception& exception) {
    describe(Failure::Usual(Error::kBadCall, Text("the request is malformed: ", exception.what())));
  } catch (const std::bad_alloc&) {
    describe(Failure::Usual(Error::kOutOfMemory, "the compiler ran out of memory"));
  } catch (const std::exception& exception) {
    describe(Failure::Usual(Error::kInternal, Text("the compiler failed: ", exception.what())));
  }
  return reply.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename Function>
int32_t Reply(char** reply, const Function& function) {
  if (reply == nullptr) return static_cast<int32_t>(Error::kBadCall);
  Error error = Error::kNone;
  try {
    *reply = strdup(Attempt(function, &error).c_str());
  } catch (const std::exception&) {
    *reply = nullptr;
  }
  return static_cast<int32_t>(*reply != nullptr ? error : Error::kOutOfMemory);
}

}  // namespace

int32_t CompileWithProgress(const char* request, Span<const tallow_plugin* const> plugins,
                            const compiler::Progress& progress, char** reply) {
  return Reply(reply, [&] {
    const Strings notes = CompileRequest(Json::parse(request != nullptr ? request : ""),
                                         {plugins.begin(), plugins.end()}, progress);
    return report::Dump(notes.empty() ? report::Json::object() : report::Json{{"notes", notes}});
  });
}

int32_t Inspect(Bytes model, bool checks_weights, char** reply) {
  return Reply(reply, [&] { return report::Dump(report::Describe(model, checks_weights), 2); });
}

}  // namespace tallow
