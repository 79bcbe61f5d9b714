# Gives tallow_vulkan, which the runtime loads when a model needs it. Nothing links it.
# The package holds the shaders as SPIR-V, so this needs no compiler for them.
set(OBJECTS)
list(APPEND DEPENDENCY_INCLUDES ${here}/vma/include ${here}/volk ${here}/vulkan_headers/include)
tallow_code(tallow_vulkan_lowering HOST ${VULKAN_LOWERING_SOURCES})
set(VULKAN_LOWERING_OBJECTS ${OBJECTS})

set(OBJECTS)
tallow_dependency(volk volk SOURCES volk.c)
tallow_code(tallow_vulkan_own HOST ${VULKAN_SOURCES})
set(VULKAN_OBJECTS ${OBJECTS})
foreach(name tallow_volk tallow_vulkan_lowering tallow_vulkan_own)
  target_compile_options(${name} PRIVATE -Os)
endforeach()

# From an archive, the linker takes only the portable kernels and what those need.
add_library(tallow_core STATIC EXCLUDE_FROM_ALL ${CORE_OBJECTS})
set_target_properties(tallow_core PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(tallow_core PRIVATE ${SYSTEM_LIBRARIES})
list(APPEND OBJECTS ${VULKAN_LOWERING_OBJECTS})
tallow_code(tallow_vulkan_abi HOST ${VULKAN_ABI_SOURCES})
tallow_shared_library(tallow_vulkan ${VULKAN_ABI_SOURCES})
target_link_libraries(tallow_vulkan PRIVATE tallow_core)
