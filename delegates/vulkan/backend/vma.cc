#define VMA_IMPLEMENTATION
#include "delegates/vulkan/backend/vulkan.h"
