#include "api/compile.h"

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/cli/text.h"

namespace tallow::cli {
namespace {

void CheckReply(int32_t status, char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  if (text == nullptr) throw std::bad_alloc();
  if (status != 0)
    throw compiler::Failure(static_cast<Error>(status), Json::parse(text).at("error"));
  for (const Json& note : Json::parse(text).value("notes", Json::array()))
    std::cerr << "note: " << Plain(note) << '\n';
}

Json PathBytes(const std::string& path) { return std::vector<uint8_t>(path.begin(), path.end()); }

Json KeysAndValues(const std::vector<std::string>& options) {
  Json all = Json::object();
  for (const std::string& option : options) {
    const size_t sign = std::min(option.find('='), option.size());
    if (Json::parse(report::Dump(option)) != option) {
      throw compiler::Failure(
          Error::kBadCall, "the text for '" + option.substr(0, sign) + "' is not UTF-8",
          "it comes from a file in another encoding", "convert it, as with iconv");
    }
    all[option.substr(0, sign)] = option.substr(std::min(sign + 1, option.size()));
  }
  return all;
}

// From NAME=1,3,?,? with -1 for a free size. A name may have a = in it.
Json InputShapes(const std::vector<std::string>& options) {
  Json all = Json::object();
  for (const std::string& option : options) {
    const auto refuse = [&] {
      throw compiler::Failure(Error::kBadCall, "cannot read the input shape '" + option + "'",
                              "it is not a name, a = and sizes with commas between them",
                              "write it as in x=1,3,?,? where ? is a free size");
    };
    const size_t sign = option.rfind('=');
    if (sign == std::string::npos) refuse();
    Json& sizes = all[option.substr(0, sign)] = Json::array();
    std::istringstream list(option.substr(sign + 1));
    for (std::string text; std::getline(list >> std::ws, text, ',');) {
      int64_t size = -1;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
      if (text != "?" && (error != std::errc() || end != text.data() + text.size() || size < -1))
        refuse();
      sizes.push_back(size);
    }
  }
  return all;
}

}  // namespace

void Compile(const CompileArguments& arguments) {
  Json request = {{"output", PathBytes(arguments.output)},
                  {"delegate", arguments.delegate},
                  {"disabled_ops", arguments.disabled_ops},
                  {"optimize", arguments.optimize},
                  {"schedule", arguments.schedule},
                  {"quantize", arguments.quantize},
                  {"quantize_skip", arguments.quantize_skip},
                  {"calibration", PathBytes(arguments.calibration)},
                  {"int8_io", arguments.int8_io},
                  {"delegate_options", KeysAndValues(arguments.delegate_options)},
                  {"metadata", KeysAndValues(arguments.metadata)},
                  {"replaceable", arguments.replaceable},
                  {"input_shapes", InputShapes(arguments.input_shapes)},
                  {"strip", arguments.strip}};
  for (const std::string& source : arguments.sources) {
    const size_t sign = source.find('=');
    const bool is_named = sign < source.find_first_of("/\\") && !compiler::KindAt(source);
    request["sources"].push_back(
        {{"method", is_named ? source.substr(0, sign) : ""},
         {"path", PathBytes(is_named ? source.substr(sign + 1) : source)}});
  }
  for (const std::string& plugin : arguments.plugins)
    request["plugins"].push_back(PathBytes(plugin));
  char* reply = nullptr;
  if (arguments.min_cosine) request["min_cosine"] = *arguments.min_cosine;
  std::optional<ProgressLine> progress(std::in_place, "compiling");
  const int32_t status = CompileWithProgress(
      report::Dump(request).c_str(), {},
      [&](const std::string& step) {
        if (!step.empty()) progress->Show(step);
      },
      &reply);
  progress.reset();
  CheckReply(status, reply);
}

}  // namespace tallow::cli
