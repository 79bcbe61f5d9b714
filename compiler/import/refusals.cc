#include "compiler/import/refusals.h"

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

}  // namespace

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

Origin OriginOf(const ExportedNode& node) {
  const std::string prefix = "torch.ops.";
  return {node.target.substr(node.target.rfind(prefix, 0) == 0 ? prefix.size() : 0),
          ModulePath(node.module_stack), SourceLine(node.stack_trace).place};
}

void Refusals::Add(const ExportedNode* node, const Failure& failure) {
  std::string message = failure.what();
  std::string place;
  if (node != nullptr) {
    const Origin origin = OriginOf(*node);
    nodes_.emplace(node->name, failure.headline());
    if (dynamic_cast<const TrainingMode*>(&failure) == nullptr)
      operators_.insert(origin.operator_name);
    message = Text("cannot compile ", origin.operator_name, ": ", message);
    place = origin.source;
    if (!origin.module_path.empty()) place += " in " + origin.module_path;
    const std::string code = SourceLine(node->stack_trace).code;
    if (!code.empty()) place += ": " + code;
  }
  auto entry = std::find_if(entries_.begin(), entries_.end(),
                            [&](const Entry& known) { return known.message == message; });
  if (entry == entries_.end()) entry = entries_.insert(entry, {message, {}});
  if (!place.empty()) entry->places.push_back(place);
}

void Refusals::ThrowAll() const {
  constexpr size_t kPlacesShown = 5;
  if (empty()) return;
  std::string message =
      entries_.size() > 1 ? Text("the model has ", entries_.size(), " problems") : "";
  for (const Entry& entry : entries_) {
    message += (message.empty() ? "" : "\n\n") + entry.message;
    for (size_t i = 0; i < std::min(entry.places.size(), kPlacesShown); ++i) {
      message += "\n  at:    " + entry.places[i];
    }
    if (entry.places.size() > kPlacesShown) {
      message += Text("\n         and ", entry.places.size() - kPlacesShown, " more");
    }
  }
  throw Refusal(message, operators_, nodes_);
}

}  // namespace tallow::compiler
