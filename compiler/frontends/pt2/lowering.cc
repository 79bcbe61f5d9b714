#include "compiler/frontends/pt2/lowering.h"

#include <map>
#include <sstream>

namespace tallow::compiler {
namespace {

constexpr char kForComplex[] = "complex:";

const std::map<std::string, Lowering>& Table() {
  static const std::map<std::string, Lowering> table = [] {
    std::map<std::string, Lowering> rows;
    for (const auto family : {AlgebraLowerings,       ComplexAlgebraLowerings, ComplexLowerings,
                              ConvolutionLowerings,   CountingLowerings,       CreationLowerings,
                              ElementwiseLowerings,   FakeQuantizerLowerings,  IndexingLowerings,
                              LossLowerings,          MatrixLowerings,         MovementLowerings,
                              NormalizationLowerings, PretrainedLowerings,     QuantizedLowerings,
                              RandomLowerings,        RecurrentLowerings,      ReductionLowerings,
                              ResamplingLowerings,    SpecialLowerings,        SpectralLowerings,
                              TorchaoLowerings,       ViewLowerings,           VisionLowerings}) {
      for (const Lowering& lowering : family()) {
        std::istringstream names(lowering.names);
        std::string prefix;
        for (std::string name; names >> name;) {
          if (name == kForComplex) {
            prefix = name;
          } else {
            Ensure(rows.emplace(prefix + name, lowering).second, "each operator has one lowering");
          }
        }
      }
    }
    return rows;
  }();
  return table;
}

const Lowering* Find(const std::string& name, const std::string& overload) {
  for (const std::string& key : {name + overload, name}) {
    if (const auto row = Table().find(key); row != Table().end()) return &row->second;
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
  const auto find = [&] {
    const Lowering* own = has_complex ? Find(kForComplex + match.name, overload) : nullptr;
    match.is_for_complex = own != nullptr;
    return own != nullptr ? own : Find(match.name, overload);
  };
  match.lowering = find();
  if (match.lowering == nullptr && RemoveSuffix(match.name, "_copy")) {
    const Lowering* view = find();
    match.copies = view != nullptr && view->effect >= Effect::kViews;
    if (match.copies) match.lowering = view;
  }
  return match;
}

bool DrawsRandomNumbers(const std::string& target) {
  const Lowering* lowering = FindLowering(target, false).lowering;
  return lowering != nullptr && lowering->effect == Effect::kDraws;
}

std::vector<std::string> LoweredNames() {
  std::vector<std::string> names;
  for (const auto& [name, lowering] : Table()) names.push_back(name);
  return names;
}

}  // namespace tallow::compiler
