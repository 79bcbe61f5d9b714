// What a program takes, gives and runs. docs/inspect.md describes the form.
#pragma once

#include "nlohmann/json.hpp"
#include "runtime/executor/program_file.h"

namespace tallow::report {

using Json = nlohmann::ordered_json;

// Both throw a compiler::Failure unless the model is sound.
Json Describe(Bytes model, bool checks_weights);
void OpenModel(Bytes model, bool checks_weights, ProgramFile& file);

// A name from a file need not be UTF-8.
inline std::string Dump(const Json& json, int indent = -1, bool is_ascii = false) {
  return json.dump(indent, ' ', is_ascii, Json::error_handler_t::replace);
}

}  // namespace tallow::report
