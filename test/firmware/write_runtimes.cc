// Writes a bundle's runtime for each source of operators, and one for all, into a folder.
#include <fstream>
#include <set>

#include "kernels/operators.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/executor_sources.h"

namespace {

using tallow::Operator;

void Write(const std::string& path, const std::vector<const Operator*>& operators, bool with_dsp) {
  tallow::bundle::Needs needs;
  needs.operators = operators;
  needs.types = tallow::kAnyType;
  needs.element_ops = UINT32_MAX;
  needs.has_dsp_kernels = with_dsp;
  std::ofstream file(path);
  file << tallow::bundle::PrivateRuntime(needs, "test") << "extern const void* const kUsed[] = {";
  for (const Operator* op : operators)
    file << "&tallow::ops::" << tallow::bundle::IdentifierOf(*op) << ", ";
  file << "};\nint main() {}\n";
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string folder = argv[1];
  std::set<std::string> written;
  for (const Operator* op : tallow::ops::All()) {
    if (written.insert(tallow::bundle::Amalgamate({}, {op})).second)
      Write(folder + "/" + op->name + ".cc", {op}, false);
  }
  Write(folder + "/all.cc", {tallow::ops::All().begin(), tallow::ops::All().end()}, true);
}
