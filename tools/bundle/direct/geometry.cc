#include "tools/bundle/direct/geometry.h"

#include <array>

#include "compiler/ir/failure.h"

namespace tallow::bundle {
namespace {

using compiler::Text;
using tallow_bare::Axis;

constexpr Axis Pointwise(int64_t size) {
  return {static_cast<int>(size), static_cast<int>(size), 1, 1, 1, 0};
}

bool IsPointwise(const Axis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
}

bool IsGlobal(const Axis& axis) {
  return axis.kernel == axis.input && axis.dilation == 1 && axis.before == 0 && axis.output == 1;
}

std::optional<Axis> AxisOf(ops::SlidingAxis<> axis, int64_t input, int64_t output) {
  // So that no position overflows an int.
  constexpr int64_t kMost = 1 << 24;
  if (axis.kernel == 0) {
    if (input % output != 0) return std::nullopt;
    axis = {input / output, input / output};
  }
  if (std::max({axis.extent(), axis.stride, axis.dilation, axis.before, axis.after}) > kMost)
    return std::nullopt;
  const auto narrow = [](int64_t number) { return static_cast<int>(number); };
  return Axis{narrow(input),       narrow(output),        narrow(axis.kernel),
              narrow(axis.stride), narrow(axis.dilation), narrow(axis.before)};
}

}  // namespace

std::optional<Geometry> Geometry::Of(const Lowering& lowering, const Call& call) {
  // Below this, rows of one pixel would cost more time than they save memory.
  constexpr size_t kFewestBytes = 2048;
  constexpr int kFewestChannels = 16;
  const Operand& input = call.input(0);
  if (input.count() == 0) return std::nullopt;
  const int64_t pixels = input.count() / input.shape.back();
  Geometry own;
  auto& [y, x, channels] = own.window;
  own.window = {Pointwise(1), Pointwise(pixels), static_cast<int>(input.shape.back())};
  if (call.op->Has(kHasWindow)) {
    const auto axes = ops::Decode<ops::ConvolutionAttrs>(call).window;
    if (axes.size() != 2) return std::nullopt;
    const auto rows = AxisOf(axes[0], input.shape[1], call.output().shape[1]);
    const auto columns = AxisOf(axes[1], input.shape[2], call.output().shape[2]);
    if (!rows || !columns) return std::nullopt;
    y = *rows;
    x = *columns;
    own.after_y = static_cast<int>(axes[0].after);
    own.after_x = static_cast<int>(axes[1].after);
    own.images_ = input.shape[0];
  }
  if (IsPointwise(y) && y.input == 1 && x.input <= kMostRows && channels >= kFewestChannels &&
      input.bytes() >= kFewestBytes) {
    std::swap(y, x);
    std::swap(own.after_y, own.after_x);
  }
  // These two can take their pixels in the rows in which they come.
  const int64_t rows = lowering.WrittenRows(input, pixels);
  if (IsPointwise(y) && IsPointwise(x)) {
    y = Pointwise(rows > 0 ? rows : y.input * own.images_);
    x = Pointwise(pixels / y.input);
    own.images_ = 1;
  } else if (IsGlobal(y) && IsGlobal(x) && own.images_ == 1 && rows > 0 &&
             call.inputs.size() == 1) {
    y = {static_cast<int>(rows), 1, static_cast<int>(rows), 1, 1, 0};
    x = {static_cast<int>(pixels / rows), 1, static_cast<int>(pixels / rows), 1, 1, 0};
  }
  return own;
}

Layer& Geometry::Begin(Lowering& lowering, const Call& call) const {
  Layer& layer = lowering.Begin(call, HasRows() ? window.y.output : 1);
  layer.overwritten = -1;  // a tile may read a residual's pixel twice
  const auto access = [&](const Operand& operand, int rows) {
    return Access{HasRows() && lowering.list.Covers(operand) ? rows : 1,
                  static_cast<int64_t>(operand.bytes()) / images_ / rows};
  };
  Access input = access(call.input(0), window.y.input);
  input.stride = window.y.stride;
  input.before = window.y.before;
  input.extent = (window.y.kernel - 1) * window.y.dilation + 1;
  lowering.Read(call.input(0), input);
  lowering.Write(call.output(), access(call.output(), window.y.output));
  if (call.inputs.size() > kResidual)
    lowering.Read(call.input(kResidual), access(call.input(kResidual), window.y.output));
  return layer;
}

std::string Geometry::ForEachImage(const Call& call, const std::string& statement) const {
  const auto rows = [&](const char* name, const Operand& operand) {
    return images_ == 1 ? name
                        : Text("{", name, ".base + image * ", operand.bytes() / images_,
                               ", nullptr, ", name, ".step}");
  };
  const bool has_residual = call.inputs.size() > kResidual;
  std::string body =
      Text("const Images images = {", rows("t0", call.input(0)), ", ", rows("t1", call.output()),
           ", ", has_residual ? rows("t2", call.output()) : "{nullptr, nullptr, 0}", "};\n",
           statement, HasRows() ? "first, end" : Text("0, ", window.y.output), ");");
  if (images_ == 1) return body;
  return Text("for (int image = 0; image < ", images_, "; ++image) {\n", body, "\n}");
}

std::string Geometry::Initializer() const {
  const auto axis = [](const Axis& a) {
    return "{" +
           compiler::Join(std::array{a.input, a.output, a.kernel, a.stride, a.dilation, a.before}) +
           "}";
  };
  return Text("{", axis(window.y), ", ", axis(window.x), ", ", window.channels, "}");
}

}  // namespace tallow::bundle
