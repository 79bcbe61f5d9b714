#pragma once

namespace tallow::ops {

// The modified Bessel function of order 0 or 1.
double BesselI(int order, double x);

}  // namespace tallow::ops
