#pragma once

#include <cstdint>

namespace tallow {

// Differs from call to call, process to process and start to start. It is no secret.
uint64_t FreshSeed();

}  // namespace tallow
