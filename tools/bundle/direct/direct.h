// A model of fixed shapes as straight calls of kernels, with neither an executor nor a verifier.
#pragma once

#include "tools/bundle/sources.h"

namespace tallow::bundle {

// WhyNotDirect must have no objection.
Sources DirectSources(const ProgramFile& file, const std::string& name);

}  // namespace tallow::bundle
