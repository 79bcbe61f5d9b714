// How a layer with a window sees its tensors.
#pragma once

#include <optional>

#include "kernels/bare/base.h"
#include "tools/bundle/direct/lowering.h"

namespace tallow::bundle {

class Geometry {
 public:
  // Of a convolution, a pool or a linear layer. Nothing if the kernels lack such a window.
  static std::optional<Geometry> Of(const Lowering& lowering, const Call& call);

  // Begins the layer, with t0 for the input, t1 for the output and perhaps t2 for a residual.
  Layer& Begin(Lowering& lowering, const Call& call) const;

  // Ends the call of a kernel with the range of rows, and makes it for each image. It sees
  // `images`.
  std::string ForEachImage(const Call& call, const std::string& statement) const;

  std::string Initializer() const;

  tallow_bare::Window window = {};
  int after_y = 0;  // padding
  int after_x = 0;

 private:
  bool HasRows() const {
    return images_ == 1 && std::max(window.y.input, window.y.output) <= kMostRows;
  }

  int64_t images_ = 1;
};

}  // namespace tallow::bundle
