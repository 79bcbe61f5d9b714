// Special functions that the C library lacks.
#pragma once

namespace tallow::ops {

// The modified Bessel function of order 0 or 1.
double BesselI(int order, double x);
double Digamma(double x);
double InverseErf(double y);

}  // namespace tallow::ops
