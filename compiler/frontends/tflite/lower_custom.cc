// The custom operators of LiteRT's detectors and of MediaPipe.
#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/builders/algebra.h"
#include "compiler/ir/builders/resampling.h"
#include "compiler/ir/elements.h"
#include "flatbuffers/flexbuffers.h"

namespace tallow::compiler::tflite {
namespace {

// Options as a map in a FlexBuffer.
class Settings {
 public:
  explicit Settings(Call& call) {
    // A copy is aligned.
    bytes_.assign(call.custom_options().begin(), call.custom_options().end());
    kSettingsBytes.Check(bytes_.size());
    std::vector<uint8_t> visited;
    if (!flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size(), &visited) ||
        !flexbuffers::GetRoot(bytes_).IsMap())
      throw std::out_of_range("its options");
  }

  flexbuffers::Reference operator[](const char* key) const {
    return flexbuffers::GetRoot(bytes_).AsMap()[key];
  }
  double real(const char* key, double fallback = 0) const {
    return (*this)[key].IsNumeric() || (*this)[key].IsBool() ? (*this)[key].AsDouble() : fallback;
  }
  SymInt size(const char* key, double fallback = 0) const {
    return static_cast<int64_t>(std::fmax(0, std::fmin(real(key, fallback), INT32_MAX)));
  }

 private:
  static constexpr Limit kSettingsBytes = {1 << 16, "bytes in an operator's options"};

  std::vector<uint8_t> bytes_;
};

// As corners, from offsets to the anchors' centres and the logarithms of sizes.
Expr DecodeBoxes(Call& call, const Settings& settings) {
  const auto pair = [&](const char* first, const char* second) {
    const std::vector<float> scales = {static_cast<float>(settings.real(first)),
                                       static_cast<float>(settings.real(second))};
    return call.builder().Constant(DType::kFloat32, {2}, DataOf(scales));
  };
  const Expr codes = Squeeze(call.input(), 0);
  const Expr sizes = Slice(call.input(2), 1, 2, 2);
  const Expr centres =
      Slice(codes, 1, 0, 2) / pair("y_scale", "x_scale") * sizes + Slice(call.input(2), 1, 0, 2);
  const Expr halves =
      Apply(ops::kExp, Slice(codes, 1, 2, 2) / pair("h_scale", "w_scale")) * sizes * 0.5;
  return Concat({centres - halves, centres + halves}, 1);
}

Results LowerDetection(Call& call) {
  const Settings settings(call);
  const Expr boxes = DecodeBoxes(call, settings);
  const SymInt classes = settings.size("num_classes");
  const Expr all = Squeeze(call.input(1), 0);
  // The first may be the background's.
  const Expr scores = Slice(all, 1, all.size(1) - classes, classes);
  const double least = settings.real("nms_score_threshold");
  const double overlap = settings.real("nms_iou_threshold");
  const SymInt most = settings.size("max_detections");
  const SymInt for_each = settings.size("max_classes_per_detection");
  const auto best = [&](Expr x) { return Slice(x, 0, 0, Min(x.size(0), most)); };
  Expr anchors;
  Expr labels;
  SymInt count;
  const SymInt rows = most * for_each;
  if (settings.real("use_regular_nms") != 0) {
    const List<Expr> found = TruePositions(Transpose(scores, 0, 1) >= least);
    const Expr chances = Index(scores, {found[1], found[0]}, 0);
    Expr kept = SuppressBoxes(Index(boxes, {found[1]}, 0), chances, overlap, found[0]);
    kept =
        Gather(kept,
               FirstOfEachGroup(Gather(found[0], kept, 0),
                                call.builder().Integer(settings.size("detections_per_class", 100))),
               0);
    kept = best(Gather(kept, ArgSort(Gather(chances, kept, 0), 0, true, kept.size(0)), 0));
    anchors = Gather(found[1], kept, 0);
    labels = Gather(found[0], kept, 0);
    count = kept.size(0);
  } else {
    const Expr chances = Flatten(Reduce(ops::kMax, scores, {1}));
    const Expr found = FlatTruePositions(chances >= least);
    anchors = Gather(
        found, best(SuppressBoxes(Index(boxes, {found}, 0), Gather(chances, found, 0), overlap)),
        0);
    count = anchors.size(0);
    if ((classes - for_each).constant() < 0)
      Unsupported("it gives more classes for a box than there are");
    labels = Flatten(ArgSort(Index(scores, {anchors}, 0), 1, true, for_each));
    anchors = RepeatAxis(anchors, 0, for_each, false);
  }
  const auto filled = [&](Expr x) { return Unsqueeze(WithLength(x, 0, rows), 0); };
  return {filled(Index(boxes, {anchors}, 0)), filled(Cast(labels, DType::kFloat32)),
          filled(Index(scores, {anchors, labels}, 0)),
          Reshape(call.builder().Integer(count, DType::kFloat32), {1})};
}

// Some of MediaPipe's options are the bytes of a struct of ints, which begins with the padding.
int Field(Call& call, size_t index) {
  return NumberAt<int32_t>(call.custom_options(), index * sizeof(int32_t));
}

Results LowerTransposedConvolution(Call& call) {
  const Expr x = call.input();
  const Expr weight = call.input(1);
  const bool is_same = Field(call, 0) == 1;
  const Window window = {{weight.size(1), Field(call, 2)}, {weight.size(2), Field(call, 1)}};
  Dims sizes;
  for (int i = 0; i < 2; ++i)
    sizes.push_back(is_same ? x.size(1 + i) * window[i].stride
                            : window[i].TransposedOutputSize(x.size(1 + i)));
  return ConvolveTransposed(x, weight, call.input(2), window, is_same, sizes);
}

// Of the square windows, which must tile the image.
SymInt Side(Call& call) {
  for (size_t index = 2; index <= 4; ++index) {
    if (Field(call, index) != Field(call, 1)) Unsupported("its windows overlap, or are not square");
  }
  return Field(call, 1);
}

// A position within the window is given as a float, plus a tenth.
Results LowerPoolWithPositions(Call& call) {
  const Expr x = call.input();
  const Expr blocks = SpaceToDepth(x, Side(call));
  const Expr windows = Reshape(
      blocks, {x.size(0), blocks.size(1), blocks.size(2), Side(call) * Side(call), x.size(3)});
  return {Activate(Field(call, 5), Squeeze(Reduce(ops::kMax, windows, {3}), 3)),
          Cast(Squeeze(ArgExtreme(windows, 3, true), 3), DType::kFloat32) + 0.1};
}

Results LowerUnpool(Call& call) {
  const Expr x = call.input();
  const Expr windows =
      OneHot(call.input(1), Side(call) * Side(call), 3, Unsqueeze(x, 3), Like(x, 0));
  return DepthToSpace(Reshape(windows, WithSize(x.shape(), 3, Count(windows.shape(), 3))),
                      Side(call));
}

void RequireSecondVersion(Call& call) {
  if (call.importer().VersionOf(call.op()) != 2) Unsupported("only its version 2 is supported");
}

// The matrix that takes a crop's pixels to the image, for an upright crop around some landmarks.
Results LowerCropMatrix(Call& call) {
  RequireSecondVersion(call);
  const Settings settings(call);
  const Expr points = Slice(ReshapeInferring(call.input(), {-1, 3}), 1, 0, 2);
  const auto point = [&](const char* key) { return Select(points, 0, settings.size(key)); };
  const Expr line = point("right_rotation_idx") - point("left_rotation_idx");
  const Expr angle = Apply(ops::kAtan2, Select(line, 0, 1), Select(line, 0, 0)) -
                     settings.real("target_rotation_radians");
  const Expr cosine = Apply(ops::kCos, angle);
  const Expr sine = Apply(ops::kSin, angle);
  const Expr turn = Reshape(Stack({cosine, -sine, sine, cosine}, 0), {2, 2});
  Dims chosen;
  const flexbuffers::TypedVector given = settings["subset_idxs"].AsTypedVector();
  for (size_t i = 0; i < given.size(); ++i) chosen.emplace_back(given[i].AsInt32());
  const Expr upright = Matmul(Index(points, {TensorOfSizes(call.builder(), chosen)}, 0), turn);
  const Expr least = Reduce(ops::kMin, upright, {0});
  const Expr most = Reduce(ops::kMax, upright, {0});
  const auto pair = [&](const char* x, const char* y) {
    return Stack({Like(points, settings.real(x)), Like(points, settings.real(y))}, 0);
  };
  const Expr extent = (most - least) * pair("scale_x", "scale_y");
  const Expr origin = Matmul(turn, (least + most - extent) / 2, true);
  const Expr rows = Concat({turn * (extent / pair("output_width", "output_height")),
                            Full(call.builder(), {2, 1}, 0, points.type()), origin},
                           1);
  return Unsqueeze(
      Concat({rows, Slice(IdentityMatrix(call.builder(), 4, 4, points.type()), 0, 2, 2)}, 0), 0);
}

// One coordinate of points, after the matrix.
Expr Transformed(Expr matrix, int row, Expr x, Expr y) {
  const auto entry = [&](int column) { return Select(Flatten(matrix), 0, 4 * row + column); };
  return x * entry(0) + y * entry(1) + entry(3);
}

Results LowerTransformLandmarks(Call& call) {
  RequireSecondVersion(call);
  const Expr points = call.input();
  const Expr x = Slice(points, 2, 0, 1);
  const Expr y = Slice(points, 2, 1, 1);
  return Concat({Transformed(call.input(1), 0, x, y), Transformed(call.input(1), 1, x, y),
                 Slice(points, 2, 2, points.size(2) - 2)},
                2);
}

Results LowerTransformImage(Call& call) {
  RequireSecondVersion(call);
  const Settings settings(call);
  const Expr image = call.input();
  const Dims shape = {1, settings.size("output_height"), settings.size("output_width"),
                      image.size(3)};
  const auto centres = [&](int axis) {
    return AlongAxis(Cast(call.builder().Iota(shape[1 + axis]), image.type()) + 0.5, axis, 2);
  };
  const auto source = [&](int row) {
    return Reshape(Transformed(call.input(1), row, centres(1), centres(0)) - 0.5,
                   {1, shape[1] * shape[2]});
  };
  const Expr columns = source(0);
  const Expr rows = source(1);
  const Expr is_inside =
      (columns >= 0) & (columns <= image.size(2) - 1) & (rows >= 0) & (rows <= image.size(1) - 1);
  return Reshape(SamplePixels(image, rows, columns, Cast(is_inside, image.type())), shape);
}

}  // namespace

Lowerings CustomLowerings() {
  return {
      {"TFLite_Detection_PostProcess", LowerDetection},
      {"Convolution2DTransposeBias", LowerTransposedConvolution},
      {"MaxPoolingWithArgmax2D", LowerPoolWithPositions},
      {"MaxUnpooling2D", LowerUnpool},
      {"Landmarks2TransformMatrix", LowerCropMatrix},
      {"TransformLandmarks", LowerTransformLandmarks},
      {"TransformTensorBilinear", LowerTransformImage},
  };
}

}  // namespace tallow::compiler::tflite
