#include "compiler/bodies.h"

#include <algorithm>

#include "compiler/partition/partition.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/hazards.h"

namespace tallow::compiler {

namespace {

// Whether the delegate has taken anything or, if it is null, any has.
bool IsDelegated(const Module& module, const Delegate* delegate) {
  bool found = false;
  ForEachNode(module, [&](const Node& node) {
    found |= node.kind == NodeKind::kDelegate &&
             (delegate == nullptr || node.blob.backend == delegate->backend().name);
  });
  return found;
}

bool HasHalfLayers(const Module& module) {
  bool found = false;
  ForEachNode(module, [&](const Node& node) {
    found |= node.op == &ops::kHalfLinear || node.op == &ops::kHalfConvolution;
  });
  return found;
}

void AddConstants(const Module& module, ConstantPool& weights) {
  const auto add = [&](const std::vector<Value*>& values) {
    for (const Value* value : values) {
      if (value->constant && !IsWide(value->type)) weights.Add(*value->constant);
    }
  };
  for (const Method& method : module.methods)
    ForEachGraph(method.graph, [&](const Graph& graph) { add(graph.outputs); });
  ForEachNode(module, [&](const Node& node) { add(node.inputs); });
  for (const State& state : module.states) {
    if (!state.StartsAsZeros()) weights.Add(state.initial);
  }
}

class BodyMaker {
 public:
  BodyMaker(Module& module, const Options& options, ConstantPool& weights)
      : module_(module), options_(options), weights_(weights), base_(options.targets.back()) {
    SpareFragileLayers(module, options.quantization.precision);
    for (const Target& target : options.targets) {
      if (&target == &base_ || (target.suits != nullptr && !target.suits(module))) continue;
      others_.push_back(&target);
      // A merged weight would be stored beside its parts.
      merges_weights_ &= target.fuses && target.before_fusion.empty();
    }
  }

  Bodies Run() {
    const bool has_plain_sums =
        std::any_of(others_.begin(), others_.end(),
                    [](const Target* target) { return !target->fuses_int8_residuals; });
    const Activations activations = ChooseScales(module_, options_.quantization, has_plain_sums);
    Bodies bodies;
    for (const Target* target : others_) {
      CompiledBody& body = bodies.emplace_back(
          CompiledBody{target->name, target->cpu_features, std::make_unique<Module>()});
      if (!target->SharesGraphWith(base_))
        Quantize(*body.module, *target, CopyWithActivations(module_, activations, *body.module));
    }
    Quantize(module_, base_, activations);
    Fuse(module_, base_);
    if (bodies.empty()) return {};

    AddConstants(module_, weights_);
    for (size_t i = 0; i < bodies.size(); ++i) {
      Module& own = *bodies[i].module;
      if (others_[i]->SharesGraphWith(base_)) {
        own.CopyFrom(module_);
      } else {
        Fuse(own, *others_[i]);
      }
      if (others_[i]->half_products != HalfProducts::kNone) {
        HalveActivations(own, others_[i]->half_products);
        AddConstants(own, weights_);
      }
      Offer(own, others_[i]->after_fusion);
    }
    return WithoutNeedless(std::move(bodies));
  }

 private:
  void Quantize(Module& module, const Target& target, const Activations& activations) const {
    QuantizeActivations(module, options_.quantization, activations, target.fuses_int8_residuals);
  }

  void Fuse(Module& module, const Target& target) {
    const bool fuses_first = target.fuses && target.before_fusion.empty();
    if (!fuses_first) QuantizeWeights(module, options_.quantization, rounded_);
    Offer(module, target.before_fusion);
    if (target.fuses) FuseForKernels(module, !options_.prefers_size, merges_weights_);
    if (!fuses_first) return;
    QuantizeWeights(module, options_.quantization, rounded_);
    // For what dynamic convolutions have become.
    if (options_.quantization.precision == Precision::kInt8Dynamic || RoundsAnyInput(module))
      FuseForKernels(module, !options_.prefers_size, false);
  }

  void Offer(Module& module, const std::vector<const Delegate*>& delegates) {
    for (const Delegate* delegate : delegates) {
      module_.progress(Text("partitioning for ", delegate->backend().name));
      Partition(module, *delegate, options_.disabled_ops, weights_);
    }
  }

  // A body with no delegate takes the place of the base, as it knows why each kernel stayed.
  Bodies WithoutNeedless(Bodies all) {
    Bodies kept;
    const Module* explained = nullptr;
    for (size_t i = 0; i < all.size(); ++i) {
      if (others_[i]->half_products != HalfProducts::kNone) {
        if (HasHalfLayers(*all[i].module)) kept.push_back(std::move(all[i]));
      } else if (IsDelegated(*all[i].module, others_[i]->needed)) {
        kept.push_back(std::move(all[i]));
      } else if (explained == nullptr && others_[i]->SharesGraphWith(base_) &&
                 !IsDelegated(*all[i].module, nullptr)) {
        explained = all[i].module.get();
      }
    }
    if (kept.empty()) {
      for (size_t i = all.size(); i-- > 0;) {
        if (others_[i]->half_products == HalfProducts::kNone) explained = all[i].module.get();
      }
      weights_ = ConstantPool();
    }
    if (explained != nullptr) module_.CopyFrom(*explained);
    return kept;
  }

  Module& module_;
  const Options& options_;
  ConstantPool& weights_;
  const Target& base_;
  std::vector<const Target*> others_;
  bool merges_weights_ = true;
  RoundedWeights rounded_;
};

}  // namespace

Bodies MakeBodies(Module& module, const Options& options, ConstantPool& weights) {
  return BodyMaker(module, options, weights).Run();
}

}  // namespace tallow::compiler
