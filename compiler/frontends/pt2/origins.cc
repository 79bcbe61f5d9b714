#include "compiler/frontends/pt2/origins.h"

#include <algorithm>
#include <sstream>
#include <utility>

namespace tallow::compiler {

namespace {

// The innermost module, from entries of the form "key,path,class" that semicolons separate.
std::string ModulePath(const std::string& stack) {
  const std::string last = stack.substr(stack.rfind(';') + 1);
  const size_t begin = last.find(',') + 1;
  const std::string path = last.substr(begin, last.rfind(',') - begin);
  return path.rfind("_empty_nn_module", 0) == 0 ? "" : path;
}

// The innermost frame of a node's stack trace that is not PyTorch's own.
struct SourceLine {
  explicit SourceLine(const std::string& stack_trace);

  std::string place;  // file name and line, without the folders of the user's machine
  std::string code;
};

SourceLine::SourceLine(const std::string& stack_trace) {
  const std::string opening = "File \"";
  const std::string middle = "\", line ";
  std::istringstream lines(stack_trace);
  bool found_users = false;
  bool wants_code = false;
  for (std::string line; std::getline(lines, line);) {
    const size_t begin = line.find(opening);
    const size_t end = line.find(middle);
    if (begin == std::string::npos || end == std::string::npos || end < begin + opening.size()) {
      if (std::exchange(wants_code, false))
        code = line.substr(std::min(line.size(), line.find_first_not_of(' ')));
      continue;
    }
    std::string file = "/" + line.substr(begin + opening.size(), end - begin - opening.size());
    std::replace(file.begin(), file.end(), '\\', '/');
    const bool is_users = file.find("/torch/") == std::string::npos &&
                          file.find("<eval_with_key>") == std::string::npos;
    wants_code = is_users || !found_users;
    if (!wants_code) continue;
    found_users = is_users;
    const std::string rest = line.substr(end + middle.size());
    place = file.substr(file.rfind('/') + 1) + ":" + rest.substr(0, rest.find(','));
    code.clear();
  }
}

}  // namespace

Origin OriginOf(const ExportedNode& node) {
  const std::string prefix = "torch.ops.";
  return {node.target.substr(node.target.rfind(prefix, 0) == 0 ? prefix.size() : 0),
          ModulePath(node.module_stack), SourceLine(node.stack_trace).place};
}

Culprit CulpritOf(const ExportedNode& node) {
  return {node.name, OriginOf(node), SourceLine(node.stack_trace).code};
}

}  // namespace tallow::compiler
