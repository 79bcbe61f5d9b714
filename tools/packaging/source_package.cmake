# Builds Tallow. It gives Tallow::tallow (shared) and Tallow::tallow_static, and what the options add.
cmake_minimum_required(VERSION 3.22)
project(Tallow C CXX ASM)

option(TALLOW_JNI "Build the library for Java, tallow_jni" OFF)
option(TALLOW_TASKS "Build chat, speech and embeddings, as libraries of their own" OFF)
option(TALLOW_VULKAN "Build the backend for GPUs, as a library of its own" OFF)
option(TALLOW_COMPILER "Build the compiler and the program tallow, and with them the tasks and Vulkan" OFF)
option(TALLOW_TESTS "Build the C++ tests, and with them the compiler" OFF)
set(TALLOW_SELECTION "" CACHE FILEPATH "A header from `tallow select`, to link only what some models use")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/target.cmake)
include(cmake/sources.cmake)
include(cmake/libraries.cmake)
include(third_party/dependencies.cmake)

tallow_code(tallow_runtime DEVICE ${RUNTIME_SOURCES})
# The compiler has its own copy of these, without their C ABI.
set(CORE_OBJECTS ${OBJECTS})
tallow_code(tallow_runtime_abi DEVICE ${RUNTIME_ABI_SOURCES})
set(RUNTIME_OBJECTS ${OBJECTS})
set(RUNTIME_ABI include/tallow/tallow.h include/tallow/plugin.h ${RUNTIME_ABI_SOURCES})
set(TASKS_ABI include/tallow/tasks.h bindings/c/tasks.cc)

set(sources ${RUNTIME_SOURCES})
list(FILTER sources INCLUDE REGEX ^kernels/portable/)
set_source_files_properties(${sources} PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math;-ftree-vectorize")
if(architecture MATCHES "aarch64|wasm32")
  # What only sets up and translates is built for size, which keeps the library under 2 MB.
  file(GLOB_RECURSE sources third_party/xnnpack/src/configs/*.c third_party/xnnpack/src/operators/*.c
    third_party/xnnpack/src/subgraph/*.c delegates/xnnpack/backend/*.cc delegates/blob/*.cc
    api/device.cc api/gpu_library.cc api/loaded_program.cc api/plugin*.cc api/race.cc api/state.cc
    bindings/c/tallow.cc third_party/xnnpack/src/microparams-init.c runtime/*verifier.cc
    runtime/*program_file.cc runtime/*atomic_file.cc runtime/*glob.cc runtime/*linux*.cc runtime/*posix.cc
    runtime/*packed_folder.cc third_party/xnnpack/src/subgraph.c third_party/xnnpack/src/runtime.c
    third_party/xnnpack/src/tensor.c third_party/xnnpack/src/memory-planner.c)
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
endif()
if(TALLOW_SELECTION)
  set_source_files_properties(api/built_in.cc delegates/xnnpack/backend/node_table.cc
    PROPERTIES COMPILE_DEFINITIONS "TALLOW_SELECTION=\"${TALLOW_SELECTION}\"")
endif()

if(EMSCRIPTEN)
  include(cmake/web.cmake)
  return()
endif()

if(TALLOW_TESTS)
  set(TALLOW_COMPILER ON)
endif()
tallow_static_library(tallow)
if(TALLOW_COMPILER)
  tallow_code(tallow_python_abi DEVICE ${PYTHON_ABI_SOURCES})
  tallow_shared_library(tallow ${RUNTIME_ABI} ${PYTHON_ABI_SOURCES})
  set(OBJECTS ${RUNTIME_OBJECTS})
else()
  tallow_shared_library(tallow ${RUNTIME_ABI})
endif()
if(TALLOW_JNI)
  tallow_jni_library(tallow_jni bindings/java/jni.cc ${RUNTIME_ABI})
endif()

if(TALLOW_TASKS OR TALLOW_COMPILER)
  include(cmake/tasks.cmake)
  tallow_static_library(tallow_tasks)
  target_link_libraries(tallow_tasks_static PUBLIC tallow_static)
  tallow_shared_library(tallow_tasks ${TASKS_ABI})
  target_link_libraries(tallow_tasks PUBLIC tallow)
  if(TALLOW_JNI)
    tallow_jni_library(tallow_tasks_jni bindings/java/tasks_jni.cc ${TASKS_ABI})
    target_link_libraries(tallow_tasks_jni PRIVATE tallow_jni)
  endif()
endif()
if(TALLOW_VULKAN OR TALLOW_COMPILER)
  include(cmake/vulkan.cmake)
endif()
if(TALLOW_COMPILER)
  include(cmake/compiler.cmake)
endif()
if(TALLOW_TESTS)
  set(SUITES bindings compiler delegates files kernels memory runtime stored_numbers tasks threads)
  include(cmake/tests.cmake)
endif()
