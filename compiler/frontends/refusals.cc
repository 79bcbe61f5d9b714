#include "compiler/frontends/refusals.h"

namespace tallow::compiler {

void Refusals::Add(const Culprit& node, const Failure& failure) {
  const Origin& origin = node.origin;
  nodes_.emplace(node.name, failure.headline());
  if (dynamic_cast<const TrainingMode*>(&failure) == nullptr)
    operators_.insert(origin.operator_name);
  std::string place = origin.source;
  if (!origin.module_path.empty()) place += " in " + origin.module_path;
  if (!node.code.empty()) place += ": " + node.code;
  Add(Text("cannot compile ", origin.operator_name, ": ", failure.what()), place);
}

void Refusals::Add(const std::string& message, const std::string& place) {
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
