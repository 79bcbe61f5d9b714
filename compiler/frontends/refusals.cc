#include "compiler/frontends/refusals.h"

namespace tallow::compiler {

Failure UnknownOperator() {
  return {Error::kUnsupportedModel, "Tallow lacks this operator",
          "it is not among those that docs/operators.md lists",
          "export the model with other operators, or cut it before this node"};
}

void Blame(const Culprit& node, const std::function<void()>& function) {
  try {
    function();
  } catch (const NodeFailure&) {
    throw;
  } catch (const Failure& failure) {
    const Error error = failure.error();
    const std::string message = failure.what();
    const std::string given = message.substr(std::min(message.find("\n  given:"), message.size()));
    if (error == Error::kInternal || error == Error::kBadOperands) {
      throw NodeFailure(
          node, {Error::kBadOperands, failure.headline(), "its operands do not fit together",
                 "check the shapes of the model's inputs" + given});
    }
    if (error != Error::kUnsupportedModel ||
        message != Failure::Usual(error, failure.headline()).what())
      throw NodeFailure(node, failure);
    throw NodeFailure(node, {error, failure.headline(), "Tallow lacks this form of the operator",
                             "export the model with other operators, or with fixed shapes"});
  } catch (const std::logic_error&) {
    throw NodeFailure(node, Failure::Usual(Error::kDamagedFile, "it is malformed"));
  }
}

bool Refusals::Attempt(const std::function<void()>& function) {
  try {
    function();
    return true;
  } catch (const NodeFailure& failure) {
    if (failure.error() == Error::kCancelled) throw;
    Add(failure.node(), failure);
  } catch (const AfterRefusal&) {
    Ensure(!empty(), "a node was refused");
  }
  return false;
}

void Refusals::Add(const Culprit& node, const Failure& failure) {
  const Origin& origin = node.origin;
  nodes_.emplace(node.name, failure.headline());
  if (dynamic_cast<const TrainingMode*>(&failure) == nullptr)
    operators_.insert(origin.operator_name);
  std::string place = origin.source;
  if (!origin.module_path.empty()) place += (place.empty() ? "" : " in ") + origin.module_path;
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
