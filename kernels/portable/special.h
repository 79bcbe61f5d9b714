// Special functions that the C library lacks.
#pragma once

namespace tallow::ops {

inline constexpr double kPi = 3.141592653589793238463;

double Digamma(double x);
double InverseErf(double y);

}  // namespace tallow::ops
