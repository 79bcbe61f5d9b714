// Models as files, with the core that verifies and runs them.
#pragma once

#include "tools/bundle/sources.h"

namespace tallow::bundle {

struct NamedModel {
  std::string name;
  const ProgramFile* file;  // with only a base body
  Bytes contents;
};

// The runtime for these needs, as one translation unit whose names clash with no other bundle's.
std::string PrivateRuntime(const Needs& needs, const std::string& name);

// The models share one runtime, which has the `further` operators too.
Sources ExecutorSources(const std::vector<NamedModel>& models, const std::string& name,
                        bool takes_updates, const std::vector<const Operator*>& further);

}  // namespace tallow::bundle
