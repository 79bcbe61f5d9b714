#include "compiler/frontends/pte/importer.h"

#include "compiler/frontends/pte/instructions.h"
#include "compiler/ir/builders/control_flow.h"

namespace tallow::compiler::pte {
namespace {

using InputSizes = std::vector<std::vector<DeclaredSize>>;

void ImportMethod(const file::Method& plan, const std::string& name, const InputSizes& sizes,
                  Storage& storage, ModelBuilder& model) {
  MethodBuilder method(model, name);
  Values values(plan, storage, method.region(), &method);
  bool is_resized = false;
  const List<int> inputs = ListOf<int>(plan.inputs());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const file::Tensor* tensor = values.TensorAt(inputs[i])) {
      const Expr x = method.AddInput({{""}, TypeOf(*tensor), sizes[i]});
      is_resized |= x.shape() != ListOf(tensor->sizes());
      values.Write(inputs[i], x);
    } else if (const Expr traced = values.Read(inputs[i]).value) {
      // As in ExecuTorch, a number must be the one that the model was traced with.
      AssertAll(method.AddInput({{""}, traced.type(), sizes[i]}) == traced);
    }
  }
  // A size may depend on data too.
  for (size_t id = 0; id < SizeOf(plan.values()); ++id) {
    const file::Tensor* tensor = values.TensorAt(static_cast<int>(id));
    is_resized |= tensor != nullptr && tensor->is_dynamic() != 0;
  }
  Instructions instructions(plan, storage, is_resized);
  if (instructions.Survey(model.refusals)) method.AddRandomCounter();
  if (!model.refusals.empty()) return;
  instructions.Run(values, [&](size_t index, const List<int>& results) {
    if (model.options.taps && !results.empty() && values.TensorAt(results[0]) != nullptr)
      method.Tap(Text(index, ":", results[0]), instructions.OriginOf(index),
                 values.Read(results[0]).value);
  });
  for (const int id : ListOf<int>(plan.outputs())) {
    for (const int part : values.Parts(id)) {
      const Operand output = values.Read(part);
      if (output.value) method.AddOutput("", output.value);
      // A method that only returns text is there to tell of the model.
      if (output.kind == Operand::kText) model.module.metadata.emplace(name, output.text);
    }
  }
  values.UpdateState();
  method.Finish();
}

bool TakesSizes(const file::Method& plan, const InputSizes& sizes, Storage& storage) {
  Module scratch;
  scratch.CountWeight(storage.file_bytes());
  const ImportOptions options;
  ModelBuilder model(scratch, options);
  try {
    ImportMethod(plan, "", sizes, storage, model);
  } catch (const Failure&) {
    return false;
  }
  bool holds = true;
  ForEachNode(scratch, [&](const Node& node) {
    holds &= node.kind != NodeKind::kGuard || node.ints[0] != 0;
  });
  return holds;
}

// The file says only that an input is dynamic, and how large it may be. So a size is free if the
// method takes another one there, alone or together with some that have the same bound.
InputSizes FindSizes(const file::Method& plan, Storage& storage) {
  constexpr size_t kMostTried = 6;
  InputSizes sizes;
  std::map<int64_t, std::vector<std::pair<size_t, size_t>>> by_bound;
  for (const int id : ListOf<int>(plan.inputs())) {
    const file::Tensor* tensor = At(plan.values(), id).content_as_Tensor();
    std::vector<DeclaredSize>& own = sizes.emplace_back();
    for (const int size : tensor != nullptr ? ListOf<int>(tensor->sizes()) : List<int>()) {
      if (size < 0) throw std::out_of_range("a size");
      if (tensor->is_dynamic() != 0 && size > 1)
        by_bound[size].emplace_back(sizes.size() - 1, own.size());
      own.push_back(
          {size, "", {1, tensor->is_dynamic() != 0 ? std::max(size, 1) : kUnbounded}, size});
    }
  }
  InputSizes found = sizes;
  size_t trials = 0;
  for (const auto& [bound, places] : by_bound) {
    const auto attempt = [&, bound = bound](const std::vector<std::pair<size_t, size_t>>& group) {
      constexpr size_t kMostTrials = 200;
      InputSizes trial = sizes;
      for (const auto& [input, axis] : group) {
        if (found[input][axis].size < 0) return;
        trial[input][axis].size = bound / 2;
      }
      if (++trials > kMostTrials || !TakesSizes(plan, trial, storage)) return;
      for (const auto& [input, axis] : group) {
        found[input][axis].size = -1;
        found[input][axis].name = Text(trials);
      }
    };
    // The smaller groups first. Of many places, only each alone and all together.
    for (const auto& place : places) attempt({place});
    for (size_t count = 2; count < places.size() && places.size() <= kMostTried; ++count) {
      for (unsigned mask = 1; mask < 1U << places.size(); ++mask) {
        std::vector<std::pair<size_t, size_t>> group;
        for (size_t i = 0; i < places.size(); ++i) {
          if ((mask >> i & 1) != 0) group.push_back(places[i]);
        }
        if (group.size() == count) attempt(group);
      }
    }
    if (places.size() > 1) attempt(places);
  }
  return found;
}

}  // namespace

void ImportPrograms(const std::vector<SourceFile>& files, ModelBuilder& model) {
  std::vector<SourceFile> programs;
  std::vector<SourceFile> data_files;
  for (const SourceFile& file : files)
    (IsDataFile(file.contents->bytes()) ? data_files : programs).push_back(file);
  if (programs.empty()) {
    throw Failure(Error::kForeignFile, Text("'", files[0].path, "' is not a model"),
                  "it is a .ptd file, which holds only weights",
                  "compile the .pte file that it belongs to");
  }
  for (const SourceFile& source : programs) {
    try {
      Storage storage(source, data_files, model.module);
      const size_t count = SizeOf(storage.program().methods());
      kMethods.Check(count);
      if (count == 0) RefuseDamaged(source.path, "it has no method");
      for (const file::Method* plan : *storage.program().methods()) {
        const std::string only = source.method.empty() ? "forward" : source.method;
        model.refusals.Attempt([&] {
          ImportMethod(*plan, count > 1 ? TextOf(plan->name()) : only, FindSizes(*plan, storage),
                       storage, model);
        });
      }
    } catch (const std::logic_error&) {
      RefuseDamaged(source.path, "one of its tables points to something that is not there");
    }
  }
}

}  // namespace tallow::compiler::pte
