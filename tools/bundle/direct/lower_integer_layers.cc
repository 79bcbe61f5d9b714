// Lays out the weights of integer layers as kernels/bare reads them.
#include <cmath>
#include <cstring>
#include <numeric>

#include "compiler/ir/failure.h"
#include "kernels/bare/convolution.h"
#include "kernels/bare/depthwise.h"
#include "kernels/bare/recurrent.h"
#include "kernels/portable/recurrent.h"
#include "tools/bundle/direct/filters.h"
#include "tools/bundle/direct/geometry.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Join;
using compiler::Text;
namespace bare = tallow_bare;

// Four columns of a deeper filter would take too much of the arena.
constexpr int kMostDepthOfWideTiles = 1200;

struct Factors {
  int multiplier;
  int offset;
  int shift;
};

// For StoreBytes. It may move the bias.
std::optional<Factors> FastFactors(const Filters& filters, Filter& filter, DType input) {
  constexpr int kMostShift = 22;  // so the zero point fits above it
  if (const int shift = filter.shift - 32; shift > 0 && shift <= kMostShift)
    return Factors{filter.multiplier, (2 * filters.attrs.range.zero_point + 1) * (1 << (shift - 1)),
                   shift};
  // At a smaller scale the result has one level or two, and the sum's sign can choose it.
  const int64_t most = input == DType::kInt8 ? INT8_MAX : INT16_MAX;
  const std::vector<Interval> inputs(filters.channels, {-most - 1, most});
  std::optional<Interval> sums = filters.SumRange(filter, inputs.data());
  if (!sums || sums->high - sums->low > INT32_MAX) return std::nullopt;
  const int top = filters.Level(filter, sums->high);
  const int levels = top - filters.Level(filter, sums->low);
  if (levels == 0) return Factors{0, top, 0};
  if (levels > 1) return std::nullopt;
  while (sums->high - sums->low > 1) {
    const int64_t middle = sums->low + (sums->high - sums->low) / 2;
    (filters.Level(filter, middle) == top ? sums->high : sums->low) = middle;
  }
  filter.bias = static_cast<int32_t>(filter.bias - sums->high);
  return Factors{1, top, 0};
}

// Gives the function, and the factors that it takes for each filter.
std::string ChooseStore(Lowering& lowering, const Call& call, Filters& filters,
                        std::vector<Factors>& factors) {
  const DType type = call.output().type;
  const bool has_residual = call.inputs.size() > kResidual;
  // The bound on the ratio keeps the sum with the offset within 32 bits.
  const auto suits_residual = [&](const Filter& filter) {
    return filter.shift > 32 && filter.shift <= 47 &&
           std::abs(int64_t{filters.attrs.residual.ratio}) < 1 << 30;
  };
  if (type == DType::kInt8 &&
      (!has_residual || std::all_of(filters.all.begin(), filters.all.end(), suits_residual))) {
    std::vector<Filter> moved = filters.all;
    for (Filter& filter : moved) {
      if (const auto own = FastFactors(filters, filter, call.input(0).type))
        factors.push_back(*own);
    }
    if (factors.size() == moved.size()) {
      filters.all = std::move(moved);
      const bool clamps = filters.attrs.range.min > INT8_MIN || filters.attrs.range.max < INT8_MAX;
      return lowering.Use("integer_layer",
                          Text(has_residual ? "StoreWithResidual<" : "StoreBytes<", clamps, ">"),
                          clamps ? 300 : 200);
    }
    factors.clear();
  }
  for (const Filter& filter : filters.all) {
    Factors& own = factors.emplace_back(Factors{filter.multiplier, 0, filter.shift});
    const float scale = std::ldexp(static_cast<float>(filter.multiplier), -filter.shift);
    if (type == DType::kFloat32) std::memcpy(&own.multiplier, &scale, sizeof(scale));
  }
  if (type == DType::kFloat32) return lowering.Use("integer_layer", "StoreFloats", 100);
  return lowering.Use("integer_layer",
                      Text("StoreExactly<", ElementType(type), ", ", has_residual, ">"), 260);
}

// One is enough if all filters have the same factors.
std::vector<bare::Scaling> ScalingsOf(std::vector<Factors> factors, size_t group_filters) {
  const bool are_alike = std::all_of(factors.begin(), factors.end(), [&](const Factors& own) {
    return std::memcmp(&own, factors.data(), sizeof(own)) == 0;
  });
  if (are_alike) factors.assign(group_filters = bare::kTileFilters, Factors(factors[0]));
  std::vector<bare::Scaling> scalings;
  for (size_t f = 0; f < factors.size(); ++f) {
    const size_t at = f % group_filters % bare::kTileFilters;
    if (at == 0) scalings.emplace_back();
    scalings.back().multipliers[at] = factors[f].multiplier;
    scalings.back().offsets[at] = factors[f].offset;
    scalings.back().shifts[at] = factors[f].shift;
  }
  return scalings;
}

void PutBias(const Filter& filter, int zero_point, uint8_t* to) {
  const int64_t sum = std::accumulate(filter.weights.begin(), filter.weights.end(), int64_t{0});
  const auto bias = static_cast<uint32_t>(filter.bias - zero_point * sum);
  std::memcpy(to, &bias, sizeof(bias));
}

std::vector<uint8_t> InPairs(const std::vector<Filter>& filters, size_t group_filters,
                             int zero_point) {
  std::vector<uint8_t> packed;
  for (size_t f = 0; f < filters.size(); ++f) {
    const std::vector<int8_t>& weights = filters[f].weights;
    const size_t bytes = bare::PairBytes(static_cast<int>(weights.size()));
    const size_t side = f % group_filters % 2;
    if (side == 0) packed.resize(packed.size() + bytes);
    uint8_t* pair = &packed[packed.size() - bytes];
    PutBias(filters[f], zero_point, pair + 4 * side);
    for (size_t k = 0; k < weights.size(); ++k) pair[8 + 2 * k + side] = weights[k];
  }
  return packed;
}

std::vector<uint8_t> InBlocks(const std::vector<Filter>& filters, int zero_point) {
  std::vector<uint8_t> packed;
  for (size_t f = 0; f < filters.size(); ++f) {
    const std::vector<int8_t>& weights = filters[f].weights;
    const size_t bytes = bare::BlockBytes(static_cast<int>(weights.size()));
    const size_t lane = f % bare::kBlockChannels;
    if (lane == 0) packed.resize(packed.size() + bytes);
    uint8_t* block = &packed[packed.size() - bytes];
    PutBias(filters[f], zero_point, block + 4 * lane);
    for (size_t k = 0; k < weights.size(); ++k) {
      const auto weight = static_cast<int16_t>(+weights[k]);
      std::memcpy(block + 32 + k / 2 * 32 + lane * 4 + k % 2 * 2, &weight, sizeof(weight));
    }
  }
  return packed;
}

}  // namespace

bool LowerIntegerLayer(Lowering& lowering, const Call& given) {
  std::optional<Filters> filters = Filters::Of(given);
  const std::optional<Geometry> geometry = filters ? Geometry::Of(lowering, given) : std::nullopt;
  if (!filters || !geometry) return false;
  const auto& [y, x, channels] = geometry->window;
  const auto& attrs = filters->attrs;
  const bool is_depthwise = filters->IsDepthwise();
  Call call = given;
  if (is_depthwise && channels % bare::kBlockChannels != 0)
    call.inputs[0] = lowering.WithOverrun(call, call.input(0));
  Layer& layer = geometry->Begin(lowering, call);

  const size_t count = filters->all.size();
  const size_t group_filters = is_depthwise ? count : count / attrs.groups;
  const auto depth = static_cast<int>(filters->all[0].weights.size());
  const bool is_in_place =
      call.inputs.size() > kResidual && call.input(kResidual).storage == call.output().storage;
  const bool has_wide_tiles =
      y.output * x.output >= 3 && depth <= kMostDepthOfWideTiles && !is_in_place;
  const auto is_inside = [](const bare::Axis& axis) {
    return axis.kernel == 1 && axis.before == 0 && (axis.output - 1) * axis.stride < axis.input;
  };
  const bool reads_in_place = is_inside(y) && is_inside(x) && depth % 4 == 0;
  if (has_wide_tiles) {
    layer.band = bare::kTilePixels / std::gcd(bare::kTilePixels, x.output);
    if (layer.band > 1) layer.linger = (bare::kTilePixels - 2) / x.output + 1;
  }

  std::vector<Factors> factors;
  const std::string store = ChooseStore(lowering, call, *filters, factors);
  const std::vector<bare::Scaling> scalings = ScalingsOf(factors, group_filters);
  const std::vector<uint8_t> weights =
      is_depthwise ? InBlocks(filters->all, attrs.input_zero_point)
                   : InPairs(filters->all, group_filters, attrs.input_zero_point);
  const int width = ElementBytes(call.input(0).type);
  const char* element = ElementType(call.input(0).type);
  layer.scratch_bytes =
      is_depthwise ? bare::DepthwiseScratch(depth, channels, width)
                   : bare::ConvolutionScratch(depth, width, has_wide_tiles, reads_in_place);
  lowering.Use("integer_layer", "TileCursor", 200);
  if (!is_depthwise) lowering.Use("products", "HalfColumns", 680);
  const std::string kernel =
      is_depthwise ? lowering.Use("depthwise", Text("ConvolveDepthwise<", element, ">"), 800)
                   : lowering.Use("convolution", Text("Convolve<", element, ">"), 1100);
  const std::vector<int64_t> numbers = {
      attrs.groups,
      static_cast<int64_t>(group_filters),
      depth,
      static_cast<int64_t>(count) * ElementBytes(call.output().type),
      attrs.residual.ratio,
      attrs.range.min,
      attrs.range.max,
      attrs.input_zero_point,
      attrs.residual.zero_point,
      attrs.range.zero_point,
      scalings.size() == 1,
      has_wide_tiles,
      reads_in_place};
  layer.code = Text("static const IntegerLayer layer = {", geometry->Initializer(), ",\n    ",
                    lowering.Constant("uint8_t", weights), ", ",
                    lowering.Constant("Scaling", scalings), ", ", store, ",\n    ", Join(numbers),
                    "};\n", geometry->ForEachImage(call, kernel + "(layer, images, scratch, "));
  return true;
}

bool LowerRecurrence(Lowering& lowering, const Call& call) {
  const bool is_lstm = call.op == &ops::kQuantizedLstm;
  if (!is_lstm && call.op != &ops::kQuantizedGru) return false;
  const Operand& weight = call.input(ops::kWeight);
  if (!weight.is_constant() || !call.input(ops::kBias).is_constant() ||
      !call.inputs.back().is_constant() || call.output().count() == 0)
    return false;
  const auto attrs = ops::Decode<ops::QuantizedRecurrentAttrs>(call);
  const Shape& shape = call.input(ops::kGates).shape;
  const int64_t batch = shape[1];
  const auto gates = static_cast<int>(shape[2]);
  const auto width = static_cast<int>(weight.shape[1]);
  std::vector<Filter> filters;
  for (const int8_t* row = weight.as<int8_t>(); static_cast<int>(filters.size()) < gates;
       row += width)
    filters.push_back({{row, row + width}, 0, 0, 0});

  Layer& layer = lowering.Begin(call, 1);
  layer.scratch_bytes = bare::RecurrenceScratch(width, gates);
  lowering.Use("products", "HalfColumns", 680);
  const auto constant = [&](const char* type, const Operand& operand) {
    return lowering.Constant(type, operand.data, operand.bytes());
  };
  const std::string table = constant("uint16_t", call.inputs.back());
  const std::string parameters = constant("int32_t", call.input(ops::kBias));
  layer.code = Text("static const Recurrence layer = {{", table, ", ", parameters, ", ", gates,
                    ", ", attrs.multiplier, ", ", attrs.shift, ", nullptr, nullptr},\n    ",
                    lowering.Constant("uint8_t", InPairs(filters, filters.size(), 0)), ", ", width,
                    ", ", shape[0], ", ", attrs.runs_backwards ? -batch : batch, "};\n");
  const auto carried = [&](size_t input, size_t output) {
    const std::string from = lowering.Read(call.input(input));
    const std::string to = lowering.Write(call.output(output));
    layer.code +=
        Text("CopyBytes(", to, ".base, ", from, ".base, ", call.input(input).bytes(), ");\n");
    return Text(to, ".Row<", ElementType(call.input(input).type), ">(0) + i * ", width);
  };
  const std::string hidden = carried(ops::kHidden, 1);
  const std::string cells = is_lstm ? carried(ops::kCell, 2) : "nullptr";
  const std::string outer = lowering.Read(call.input(ops::kGates));
  const std::string outputs = lowering.Write(call.output());
  const std::string row = Text("(", attrs.runs_backwards ? (shape[0] - 1) * batch : 0, " + i) * ");
  layer.code += Text("for (int i = 0; i < ", batch, "; ++i) {\n",
                     lowering.Use("recurrent", Text("Recur<", is_lstm, ">"), 1100), "(layer, ",
                     outer, ".Row<int16_t>(0) + ", row, gates, ", ", outputs, ".Row<int16_t>(0) + ",
                     row, width, ",\n    ", hidden, ", ", cells, ", scratch);\n}");
  return true;
}

}  // namespace tallow::bundle
