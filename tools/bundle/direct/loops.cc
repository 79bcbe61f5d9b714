#include "tools/bundle/direct/loops.h"

#include "compiler/ir/failure.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Text;

std::string Times(const std::string& index, int64_t step) {
  return step == 0 ? "0" : step == 1 ? index : Text(index, " * ", step);
}

// Joins the loops that step evenly through all operands. At least one is left.
void Merge(Nest& nest) {
  for (size_t i = nest.sizes.size(); i-- > 0;) {
    const bool joins = i + 1 < nest.sizes.size() &&
                       std::all_of(nest.walks.begin(), nest.walks.end(), [&](const Walk& walk) {
                         return walk.strides[i] == walk.strides[i + 1] * nest.sizes[i + 1];
                       });
    if (!joins && nest.sizes[i] != 1) continue;
    if (joins) nest.sizes[i + 1] *= nest.sizes[i];
    const auto at = static_cast<ptrdiff_t>(i);
    nest.sizes.erase(nest.sizes.begin() + at);
    for (Walk& walk : nest.walks) walk.strides.erase(walk.strides.begin() + at);
  }
  if (!nest.sizes.empty()) return;
  nest.sizes = {1};
  for (Walk& walk : nest.walks) walk.strides = {ElementBytes(walk.operand.type)};
}

// Adds an outermost loop over the rows.
Nest Cut(Nest nest, int64_t rows) {
  nest.sizes[0] /= rows;
  for (Walk& walk : nest.walks)
    walk.strides.insert(walk.strides.begin(), walk.strides[0] * nest.sizes[0]);
  nest.sizes.insert(nest.sizes.begin(), rows);
  return nest;
}

// Whether each turn of the outermost loop keeps to its own row of the walk's storage.
bool KeepsToRows(const CallList& list, const Nest& nest, const Walk& walk) {
  if (walk.operand.is_constant()) return false;
  int64_t begin = walk.operand.offset + walk.offset;
  int64_t end = begin + walk.reach * ElementBytes(walk.operand.type);
  for (size_t i = 1; i < nest.sizes.size(); ++i)
    (walk.strides[i] < 0 ? begin : end) += walk.strides[i] * (nest.sizes[i] - 1);
  return begin >= 0 && end <= walk.strides[0] &&
         walk.strides[0] * nest.sizes[0] == list.storages[walk.operand.storage].bytes;
}

bool CanCut(const CallList& list, const std::vector<Nest>& nests, int64_t rows) {
  return rows > 1 && rows <= kMostRows &&
         std::all_of(nests.begin(), nests.end(), [&](const Nest& whole) {
           if (whole.sizes[0] % rows != 0) return false;
           const Nest nest = Cut(whole, rows);
           return std::all_of(nest.walks.begin(), nest.walks.end(), [&](const Walk& walk) {
             return walk.operand.storage != nest.walks[0].operand.storage ||
                    KeepsToRows(list, nest, walk);
           });
         });
}

int64_t ChooseRows(const Lowering& lowering, const Call& call, const std::vector<Nest>& nests) {
  constexpr size_t kFewestBytes = 1024;
  const Operand& output = call.output();
  if (lowering.list.storages[output.storage].home != Home::kArena) return 1;
  for (const Operand& input : call.inputs) {
    const int64_t rows = lowering.WrittenRows(input, output.count());
    if (CanCut(lowering.list, nests, rows)) return rows;
  }
  const auto* outermost =
      std::find_if(output.shape.begin(), output.shape.end(), [](int64_t size) { return size > 1; });
  const bool is_worth = output.bytes() >= kFewestBytes && output.count() >= 16 * *outermost;
  return is_worth && CanCut(lowering.list, nests, *outermost) ? *outermost : 1;
}

std::string Loops(Lowering& lowering, const Nest& nest) {
  const size_t inner = nest.sizes.size() - 1;
  Run run = {nest.sizes[inner], {}};
  std::string pointers;
  for (size_t k = 0; k < nest.walks.size(); ++k) {
    const Walk& walk = nest.walks[k];
    const int width = ElementBytes(walk.operand.type);
    Access access = {KeepsToRows(lowering.list, nest, walk) ? static_cast<int>(nest.sizes[0]) : 1,
                     walk.strides[0]};
    access.offset = walk.offset;
    const std::string rows = walk.operand.storage == nest.walks[0].operand.storage
                                 ? lowering.Write(walk.operand, access)
                                 : lowering.Read(walk.operand, access);
    const char* type = ElementType(walk.operand.type);
    pointers += Text(k == 0 ? "" : "const ", type, "* p", k, " = ", rows, ".Row<", type, ">(",
                     nest.sizes[0] > 1 ? "y" : "0", ")");
    for (size_t i = 1; i < inner; ++i) {
      if (nest.sizes[i] > 1 && walk.strides[i] != 0)
        pointers += " + " + Times(Text("i", i), walk.strides[i] / width);
    }
    pointers += ";\n";
    run.steps.push_back(walk.strides[inner] / width);
  }
  std::string loops;
  for (size_t i = 1; i < inner; ++i) {
    if (nest.sizes[i] > 1)
      loops += Text("for (int i", i, " = 0; i", i, " < ", nest.sizes[i], "; ++i", i, ") ");
  }
  return Text(loops, "{\n", pointers, nest.body(run), "\n}");
}

}  // namespace

Walk Walk::Over(const Operand& operand, const Shape& shape) {
  Walk walk = {operand, std::vector<int64_t>(shape.rank)};
  int64_t stride = ElementBytes(operand.type);
  for (int i = operand.rank() - 1, axis = shape.rank - 1; i >= 0; --i, --axis) {
    if (operand.shape[i] != 1) walk.strides[axis] = stride;
    stride *= operand.shape[i];
  }
  return walk;
}

std::string Run::At(size_t walk) const {
  return Text("p", walk, "[", Times("i", steps[walk]), "]");
}

std::string Run::Each(const std::string& statements) const {
  return Text("for (int i = 0; i < ", count, "; ++i) {\n", statements, "\n}");
}

bool Run::IsContiguous() const {
  return std::all_of(steps.begin(), steps.end(), [](int64_t step) { return step == 1; });
}

Layer& AddLoops(Lowering& lowering, const Call& call, std::vector<Nest> nests) {
  for (Nest& nest : nests) Merge(nest);
  const int64_t rows = ChooseRows(lowering, call, nests);
  Layer& layer = lowering.Begin(call, rows);
  std::vector<std::string> loops;
  for (const Nest& nest : nests) loops.push_back(Loops(lowering, Cut(nest, rows)));
  layer.code = compiler::Join(loops, "\n");
  if (rows > 1) layer.code = Text("for (int y = first; y < end; ++y) {\n", layer.code, "\n}");
  return layer;
}

}  // namespace tallow::bundle
