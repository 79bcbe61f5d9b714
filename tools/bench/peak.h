#pragma once

namespace tallow {

// The GFLOP/s of one core on float32 multiply-adds that touch no memory.
double MeasurePeak();

}  // namespace tallow
