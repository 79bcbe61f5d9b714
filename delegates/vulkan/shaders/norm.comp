#version 450
// Softmax and the norms. Inputs: tensor, a second term, weight, bias, the statistics of parts.
// A row is made of runs of `width` members, `pitch` apart.
#include "types.glsl"

PARAMS {
  Header header;
  // Of the parts of a row, the rows of an image, and the images.
  ivec3 first;
  int members;
  ivec3 count;
  int part;
  int parts;
  int rows;
  int width;
  int pitch;
  int image_pitch;
  float epsilon;
} p;

// As Norm and NormPass.
const int SOFTMAX = 0, LOG_SOFTMAX = 1, LAYER_NORM = 2, RMS_NORM = 3;
const int WHOLE = 0, MEASURE = 1, APPLY = 2;

layout(constant_id = 2) const int KIND = SOFTMAX;
layout(constant_id = 3) const int PASS = WHOLE;
layout(constant_id = 4) const bool FOURS = false;
layout(constant_id = 5) const int TEAM = 1;
const int STEP = FOURS ? 4 : 1;

#include "operands.glsl"
#include "math.glsl"
#include "rare_math.glsl"
#include "sums_and_maxima.glsl"

int start, own_first, own_end, member;
#define FOR_OWN(i) for (int i = own_first + member * STEP; i < own_end; i += TEAM * STEP)

int PlaceOf(int i) { return start + (p.width == p.members ? i : i / p.width * p.pitch + i % p.width); }

vec4 Read(int i) {
  const vec4 x = Load0(FOURS, PlaceOf(i));
  return HAS(1) ? x + Load1(FOURS, PlaceOf(i)) : x;
}

float TeamSum(vec4 x) { return Fold(SUM, vec4(FOURS ? x.x + x.y + (x.z + x.w) : x.x), 1, TEAM).x; }
float TeamMax(vec4 x) {
  return Fold(MAXIMUM_OF_NUMBERS, vec4(max(max(x.x, x.y), max(x.z, x.w))), 1, TEAM).x;
}
vec4 Exp(vec4 x) { return FOURS ? vec4(Exp(x.x), Exp(x.y), Exp(x.z), Exp(x.w)) : vec4(Exp(x.x)); }

// The maximum and the sum of weights, or the mean and the sum of squares.
vec2 Measure() {
  float centre = 0;
  if (KIND <= LOG_SOFTMAX) {
    vec4 largest = vec4(-INFINITY);
    FOR_OWN(i) largest = max(largest, NumbersOf(Read(i)));
    centre = TeamMax(largest);
  } else if (KIND == LAYER_NORM) {
    // Measured from a member, the mean of a flat row is exact.
    const float pivot = own_first < own_end ? Read(own_first).x : 0.0;
    precise vec4 sum = vec4(0);
    FOR_OWN(i) sum += Read(i) - pivot;
    centre = pivot + TeamSum(sum) / max(own_end - own_first, 1);
  }
  vec4 sum = vec4(0);
  FOR_OWN(i) {
    const vec4 x = Read(i) - (KIND <= LOG_SOFTMAX ? BaseOf(centre) : centre);
    sum += KIND <= LOG_SOFTMAX ? Exp(x) : x * x;
  }
  return vec2(centre, TeamSum(sum));
}

vec2 Merge(int first, int parts) {
#define FOR_PARTS(i) for (int i = member; i < parts; i += TEAM)
#define CENTRE(i) Load4(first + 2 * i)
#define SIZE(i) float(min(p.part, p.members - i * p.part))
  float centre = 0;
  if (KIND <= LOG_SOFTMAX) {
    centre = -INFINITY;
    FOR_PARTS(i) centre = max(centre, CENTRE(i));
    centre = TeamMax(vec4(centre));
  } else if (KIND == LAYER_NORM) {
    const float pivot = parts > 0 ? CENTRE(0) : 0.0;
    FOR_PARTS(i) centre += (CENTRE(i) - pivot) * SIZE(i);
    centre = pivot + TeamSum(vec4(centre, 0, 0, 0)) / p.members;
  }
  float sum = 0;
  FOR_PARTS(i) {
    const float own = Load4(first + 2 * i + 1), gap = CENTRE(i) - centre;
    sum += KIND <= LOG_SOFTMAX ? own * Exp(CENTRE(i) - BaseOf(centre)) : own + gap * gap * SIZE(i);
  }
  return vec2(centre, TeamSum(vec4(sum, 0, 0, 0)));
}

void main() {
  member = ThreadNumber() % TEAM;
  const int team = int(gl_WorkGroupID.x) * (THREADS / TEAM) + ThreadNumber() / TEAM;
  const ivec3 at = ivec3(team % p.count.x, team / p.count.x % p.count.y, team / p.count.x / p.count.y);
  const bool is_inside = at.z < p.count.z;
  const ivec3 place = p.first + at;
  start = place.z * p.image_pitch + place.y * p.width;
  own_first = place.x * p.part;
  own_end = is_inside ? own_first + min(p.part, p.members - own_first) : 0;
  const int statistics = (place.z * p.rows + place.y) * p.parts * 2;
  const vec2 found = PASS == APPLY ? Merge(statistics, is_inside ? p.parts : 0) : Measure();
  if (PASS == MEASURE) {
    if (!is_inside || member != 0) return;
    Store(statistics + place.x * 2, found.x);
    Store(statistics + place.x * 2 + 1, found.y);
    return;
  }
  // Where the squares overflow, PyTorch gives 0.
  const float scale = KIND == SOFTMAX       ? Divide(1, found.y)
                      : KIND == LOG_SOFTMAX ? Log(found.y)
                      : IsInfinite(found.y) ? 0.0
                                            : Divide(1, Sqrt(found.y / p.members + p.epsilon));
  FOR_OWN(i) {
    precise vec4 centred = Read(i) - found.x;
    vec4 y = KIND == SOFTMAX ? Exp(centred) * scale : KIND == LOG_SOFTMAX ? centred - scale : centred * scale;
    if (HAS(2)) y *= Load2(FOURS, i);
    if (HAS(3)) y += Load3(FOURS, i);
    Store(FOURS, PlaceOf(i), y);
  }
}
