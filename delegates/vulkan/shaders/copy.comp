#version 450
// A strided copy. It writes nothing after an error, so that state stays as it was.
#include "types.glsl"
#include "strided.glsl"

PARAMS {
  Header header;
  Box box;
} p;

#include "operands.glsl"

void main() {
  if (gl_GlobalInvocationID.x >= p.box.count || report.error != 0) return;
  LOCATE(place)
  StoreBits(place.result, Bits0(AT(0)));
}
