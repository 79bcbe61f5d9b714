#include "compiler/ir/failure.h"
#include "kernels/portable/shapes.h"
#include "tools/bundle/direct/loops.h"

namespace tallow::bundle {

bool LowerReduction(Lowering& lowering, const Call& call) {
  using compiler::Text;
  const bool sums = call.op == &ops::kSum || call.op == &ops::kMean;
  const bool chooses = call.op == &ops::kMax || call.op == &ops::kMin;
  if ((!sums && !chooses && call.op != &ops::kSoftmax && call.op != &ops::kArgMax) ||
      call.input(0).type != DType::kFloat32 || call.input(0).count() == 0)
    return false;
  const auto [first, end] = ops::Decode<ops::ReduceAttrs>(call);  // or an axis
  const ops::Lanes lanes(call.input(0).shape, first, sums || chooses ? end : first + 1);
  if (call.op == &ops::kSoftmax && lanes.inner != 1) return false;
  const auto walk = [&](const Operand& operand) {
    const int64_t width = ElementBytes(operand.type);
    const int64_t length = operand.count() / lanes.count();
    return Walk{operand, {length * lanes.inner * width, width}, 0, (length - 1) * lanes.inner + 1};
  };
  const auto body = [&](const Run& run) {
    if (call.op == &ops::kSoftmax) {
      lowering.Use("elements", "@expf", 1100);
      return run.Each(Text(lowering.Use("elements", "Softmax", 1200), "(&", run.At(1), ", &",
                           run.At(0), ", ", lanes.length, ");"));
    }
    const std::string lane = Text("const float* x = &", run.At(1), ";\n");
    const std::string loop = Text("for (int k = 0; k < ", lanes.length, "; ++k) ");
    const std::string element = Text("x[k * ", lanes.inner, "]");
    if (sums) {
      lowering.Use("elements", "double", 1600);
      return run.Each(Text(lane, "double total = 0;\n", loop, "total += ", element, ";\n",
                           run.At(0), " = float(total",
                           call.op == &ops::kMean ? Text(" / ", lanes.length) : "", ");"));
    }
    if (chooses) {
      return run.Each(Text(lane, "float best = *x;\n", loop,
                           "best = ", call.op == &ops::kMax ? "Larger" : "Smaller", "(best, ",
                           element, ");\n", run.At(0), " = best;"));
    }
    // The first of the best elements wins, and NaN beats all.
    return run.Each(Text(lane, "float best = *x;\nint place = 0;\n", loop, "{\nif (!(", element,
                         " <= best) && !IsNan(best)) best = ", element, ", place = k;\n}\n",
                         run.At(0), " = place;"));
  };
  AddLoops(lowering, call,
           {{{lanes.outer, lanes.inner}, {walk(call.output()), walk(call.input(0))}, body}});
  return true;
}

}  // namespace tallow::bundle
