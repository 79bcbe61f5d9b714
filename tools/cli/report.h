#pragma once

#include <string>

#include "nlohmann/json.hpp"
#include "runtime/core/span.h"

namespace tallow::cli {

using Json = nlohmann::ordered_json;

Json Report(Bytes model, bool check);

}  // namespace tallow::cli
