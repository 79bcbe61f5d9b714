#pragma once

#include "delegates/vulkan/backend/memory.h"
#include "delegates/vulkan/lowering/partition.h"

namespace tallow::vulkan {

// Tries each pipeline of the plan that has no verdict yet against the portable kernels, on small
// inputs. Throws unless all are right.
void CheckPipelines(const Partition& partition, const Plan& plan, const std::shared_ptr<Gpu>& gpu,
                    Stream& stream);

}  // namespace tallow::vulkan
