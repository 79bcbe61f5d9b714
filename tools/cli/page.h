#pragma once

#include "tools/cli/commands.h"
#include "tools/cli/text.h"

namespace tallow::cli {

// Writes the report, and the profile if one is given, as one page of HTML.
void WritePage(const Json& report, const InspectArguments& arguments);

}  // namespace tallow::cli
