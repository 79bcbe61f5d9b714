#pragma once

#include "tasks/text/grammar.h"

namespace tallow::tasks {

// A walk through texts that the schema accepts, though not through all of them: properties come in
// the schema's order, for example. Throws on a keyword that it could not hold a text to.
GrammarWalk CompileJsonSchema(std::string_view schema);

}  // namespace tallow::tasks
