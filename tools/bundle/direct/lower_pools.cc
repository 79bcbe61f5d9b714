#include "compiler/ir/failure.h"
#include "tools/bundle/direct/geometry.h"

namespace tallow::bundle {

bool LowerPool(Lowering& lowering, const Call& call) {
  const bool is_quantized = call.op == &ops::kQuantizedAveragePool;
  if ((!is_quantized && call.op != &ops::kAveragePool && call.op != &ops::kMaxPool) ||
      call.outputs.size() > 1)
    return false;
  const bool has_floats = call.input(0).type == DType::kFloat32;
  const std::optional<Geometry> geometry = Geometry::Of(lowering, call);
  if (!geometry || (!has_floats && call.input(0).type != DType::kInt8)) return false;
  const auto attrs = ops::Decode<ops::QuantizedPoolAttrs>(call);  // the others' begin alike
  const auto& [y, x, channels] = geometry->window;
  const int64_t area =
      (int64_t{y.kernel - 1} * y.dilation + 1) * (int64_t{x.kernel - 1} * x.dilation + 1);
  constexpr int64_t kLimit = 1 << 23;
  if (area >= kLimit || attrs.pool.divisor < ops::kCountWithPadding) return false;
  if (is_quantized &&
      (attrs.input.ratio < 0 || area * std::max(area, attrs.pool.divisor) >= kLimit))
    return false;

  Layer& layer = geometry->Begin(lowering, call);
  const std::string method = compiler::Text(call.op == &ops::kMaxPool ? "Largest" : "Average",
                                            has_floats ? "Float" : "Byte");
  const std::string kernel = lowering.Use("pooling", "PoolRows<" + method + ">", 560);
  // Padding beyond `before` comes from ceil_mode, and PyTorch does not count it.
  const std::vector<int64_t> numbers = {y.input + std::min(y.before, geometry->after_y),
                                        x.input + std::min(x.before, geometry->after_x),
                                        attrs.pool.divisor,
                                        attrs.input.ratio,
                                        attrs.input.zero_point,
                                        attrs.range.zero_point,
                                        attrs.range.min,
                                        attrs.range.max};
  layer.code = compiler::Text("static const Pool pool = {", geometry->Initializer(), ", ",
                              compiler::Join(numbers), "};\n",
                              geometry->ForEachImage(call, kernel + "(pool, images, "));
  return true;
}

}  // namespace tallow::bundle
