// Collects all that is wrong with a model, so that people learn of it at once.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/failure.h"
#include "compiler/ir/graph.h"

namespace tallow::compiler {

// Begins a fix that only `tallow compile` needs. tallow.compile replaces it.
inline constexpr char kAdviceToDecompose[] =
    "compile with tallow.compile in Python, which decomposes all that PyTorch can; if that fails "
    "too, ";

class Refusal : public Failure {
 public:
  using Reasons = std::map<std::string, std::string>;

  Refusal(const std::string& message, std::set<std::string> operators, Reasons nodes)
      : Failure(Error::kUnsupportedModel, message),
        operators_(std::move(operators)),
        nodes_(std::move(nodes)) {}

  // Those that the framework might decompose into others.
  const std::set<std::string>& operators() const { return operators_; }
  // By the names of the refused nodes.
  const Reasons& nodes() const { return nodes_; }

 private:
  std::set<std::string> operators_;
  Reasons nodes_;
};

// Decomposing would only hide that the model is in training mode.
class TrainingMode : public Failure {
 public:
  explicit TrainingMode(const std::string& what)
      : Failure(Error::kUnsupportedModel, what, "the model was exported in training mode",
                "call model.eval() before exporting") {}
};

// A node of the source model.
struct Culprit {
  std::string name;
  Origin origin;
  std::string code;  // the user's line, if the format keeps it
};

// What went wrong at a node, on its way out of the graphs around that.
class NodeFailure : public Failure {
 public:
  NodeFailure(Culprit node, const Failure& failure) : Failure(failure), node_(std::move(node)) {}
  const Culprit& node() const { return node_; }

 private:
  Culprit node_;
};

// A node needs the result of one that was refused, so there is nothing more to report.
class AfterRefusal : public std::exception {};

// Says that no front end has the operator.
Failure UnknownOperator();

// Calls the function, and throws what goes wrong as a NodeFailure.
void Blame(const Culprit& node, const std::function<void()>& function);

class Refusals {
 public:
  // For what concerns the model as a whole.
  void Add(const Failure& failure) { Add(failure.what(), ""); }
  void Add(const Culprit& node, const Failure& failure);
  // Calls the function, and adds the NodeFailure that it may throw. Says if all went well.
  bool Attempt(const std::function<void()>& function);
  bool empty() const { return entries_.empty(); }
  // Throws a Refusal, unless nothing was added.
  void ThrowAll() const;

 private:
  void Add(const std::string& message, const std::string& place);

  struct Entry {
    std::string message;
    std::vector<std::string> places;
  };

  std::vector<Entry> entries_;
  Refusal::Reasons nodes_;
  std::set<std::string> operators_;
};

}  // namespace tallow::compiler
