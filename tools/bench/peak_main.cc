#include <cstdio>

#include "tools/bench/peak.h"

int main() {
  tallow::MeasurePeak();  // wakes the vector units
  std::printf("%.1f\n", tallow::MeasurePeak());
}
