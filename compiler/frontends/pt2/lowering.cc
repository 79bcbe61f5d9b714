#include "compiler/frontends/pt2/lowering.h"

#include <map>
#include <sstream>

namespace tallow::compiler {
namespace {

const std::map<std::string, Lowering>& Table() {
  static const std::map<std::string, Lowering> table = [] {
    std::map<std::string, Lowering> rows;
    for (const auto family :
         {ConvolutionLowerings, CreationLowerings, ElementwiseLowerings, IndexingLowerings,
          MatrixLowerings, MovementLowerings, NormalizationLowerings, QuantizedLowerings,
          RandomLowerings, RecurrentLowerings, ReductionLowerings, ResamplingLowerings,
          SpectralLowerings, ViewLowerings}) {
      for (const Lowering& lowering : family()) {
        std::istringstream names(lowering.names);
        for (std::string name; names >> name;) {
          Ensure(rows.emplace(name, lowering).second, "each operator has one lowering");
        }
      }
    }
    return rows;
  }();
  return table;
}

const Lowering* Find(const std::string& name, const std::string& overload, bool has_complex) {
  for (const std::string& key : {"complex:" + name, name + overload, name}) {
    const auto row = Table().find(key);
    if (row == Table().end()) continue;
    const bool is_for_complex = key.size() > name.size() && key.rfind("complex:", 0) == 0;
    if (is_for_complex && !has_complex) continue;
    return !has_complex || is_for_complex || row->second.effect != Effect::kComputes ? &row->second
                                                                                     : nullptr;
  }
  return nullptr;
}

bool RemoveSuffix(std::string& text, const std::string& suffix) {
  if (text.size() <= suffix.size() || text.substr(text.size() - suffix.size()) != suffix)
    return false;
  text.resize(text.size() - suffix.size());
  return true;
}

}  // namespace

Match FindLowering(const std::string& target, bool has_complex) {
  const size_t dot = std::min(target.rfind('.'), target.size());
  const std::string overload = target.substr(dot);
  Match match;
  match.name = target.substr(0, dot);
  if (match.name.rfind("aten.", 0) == 0) match.name.erase(0, 5);
  if (match.name.rfind("__i", 0) == 0) {
    match.in_place = true;
    match.name.erase(2, 1);
  } else if (match.name.rfind("__", 0) != 0) {
    match.in_place = RemoveSuffix(match.name, "_");
  }
  match.lowering = Find(match.name, overload, has_complex);
  if (match.lowering == nullptr && RemoveSuffix(match.name, "_copy")) {
    const Lowering* view = Find(match.name, overload, has_complex);
    match.copies = view != nullptr && view->effect >= Effect::kViews;
    if (match.copies) match.lowering = view;
  }
  return match;
}

std::vector<std::string> LoweredNames() {
  std::vector<std::string> names;
  for (const auto& [name, lowering] : Table()) names.push_back(name);
  return names;
}

}  // namespace tallow::compiler
