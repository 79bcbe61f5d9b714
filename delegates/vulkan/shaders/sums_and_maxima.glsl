#include "team.glsl"

const int SUM = 0, MAXIMUM_OF_NUMBERS = 1;

vec4 Combine(int how, vec4 a, vec4 b) { return how == SUM ? a + b : max(a, b); }

// NaN is left out of a softmax's maximum. It reaches the result through the sum.
float NumberOf(float x) { return IsNan(x) ? -INFINITY : x; }
vec4 NumbersOf(vec4 x) { return vec4(NumberOf(x.x), NumberOf(x.y), NumberOf(x.z), NumberOf(x.w)); }

// What is taken off the scores, given their maximum.
float BaseOf(float largest) { return IsInfinite(largest) && IsNegative(largest) ? 0.0 : largest; }
