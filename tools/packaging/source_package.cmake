# Builds Tallow's runtime. It gives Tallow::tallow (shared) and Tallow::tallow_static.
cmake_minimum_required(VERSION 3.22)
project(Tallow C CXX ASM)

option(TALLOW_JNI "Build the library for Java, tallow_jni" OFF)
option(TALLOW_TASKS "Build chat, speech and embeddings, as libraries of their own" OFF)
set(TALLOW_SELECTION "" CACHE FILEPATH "A header from `tallow select`, to link only what some models use")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(processor "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()
if(processor MATCHES "^(x86_64|AMD64)$" AND NOT APPLE)
  set(architecture x86_64)
elseif(processor MATCHES "^(aarch64|arm64)$")
  set(architecture aarch64)
elseif(processor MATCHES "^arm(v7.*|v8l)?$")
  set(architecture armv7)
  # The SIMD kernels need NEON with fused multiply-adds, which the Cortex-A7 and all since have.
  add_compile_options(-march=armv7-a -mfpu=neon-vfpv4 $<$<C_COMPILER_ID:GNU>:-mfp16-format=ieee>)
else()
  message(FATAL_ERROR "Tallow cannot be built for '${processor}' on ${CMAKE_SYSTEM_NAME}\n"
    "  cause: it has kernels for x86-64, arm64 and 32-bit Arm, and on Apple's systems for arm64\n"
    "  fix:   build for one of those; `tallow bundle` makes sources for any CPU")
endif()

# Optimised even in a debug build, where kernels would be many times slower. -O3 only adds size.
add_compile_options(-O2 -DNDEBUG -fvisibility=hidden -ffunction-sections -fdata-sections
  $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
include(third_party/dependencies.cmake)

file(GLOB_RECURSE sources runtime/*.cc kernels/*.cc kernels/*.S delegates/*.cc api/*.cc bindings/c/*.cc)
list(FILTER sources EXCLUDE REGEX bindings/c/tasks.cc$)
tallow_objects(tallow_runtime ${sources})
target_compile_features(tallow_runtime PRIVATE cxx_std_17)
target_compile_options(tallow_runtime PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-ffp-contract=off>")
target_compile_definitions(tallow_runtime PRIVATE _FILE_OFFSET_BITS=64 ${HIGHWAY_DEFINES})
target_include_directories(tallow_runtime PRIVATE . include)
target_include_directories(tallow_runtime SYSTEM PRIVATE ${DEPENDENCY_INCLUDES})
list(FILTER sources INCLUDE REGEX /kernels/portable/)
set_source_files_properties(${sources} PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math;-ftree-vectorize")
if(architecture STREQUAL aarch64)
  # What only sets up and translates is built for size, which keeps the library under 2 MB.
  file(GLOB_RECURSE sources third_party/xnnpack/src/configs/*.c third_party/xnnpack/src/operators/*.c
    third_party/xnnpack/src/subgraph/*.c delegates/xnnpack/*.cc runtime/*verifier.cc runtime/*program_file.cc)
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
endif()
if(TALLOW_SELECTION)
  set_source_files_properties(api/built_in.cc delegates/xnnpack/backend/node_table.cc
    PROPERTIES COMPILE_DEFINITIONS "TALLOW_SELECTION=\"${TALLOW_SELECTION}\"")
endif()

find_package(Threads REQUIRED)

function(tallow_library name kind)
  add_library(${name} ${kind} ${OBJECTS} ${ARGN})
  add_library(Tallow::${name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC include)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

function(tallow_export_only name map)
  if(APPLE)
    target_link_options(${name} PRIVATE LINKER:-dead_strip)
    return()
  endif()
  # Android has 16 KB pages on newer devices.
  target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${map}"
    LINKER:--gc-sections LINKER:-z,max-page-size=16384 LINKER:-z,common-page-size=16384
    LINKER:-z,defs)
endfunction()

if(APPLE)
  set(merging "-arch arm64 -isysroot '${CMAKE_OSX_SYSROOT}'")
  if(CMAKE_OSX_DEPLOYMENT_TARGET)
    string(APPEND merging " ${CMAKE_C_OSX_DEPLOYMENT_TARGET_FLAG}${CMAKE_OSX_DEPLOYMENT_TARGET}")
  endif()
endif()

# Gives NAME_static.
function(tallow_static_library name)
  tallow_library(${name}_static STATIC)
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name})
  target_link_options(${name}_static INTERFACE LINKER:$<IF:$<BOOL:${APPLE}>,-dead_strip,--gc-sections>)
  add_custom_command(TARGET ${name}_static POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:${name}_static> -DNAME=${name} -DNM=${CMAKE_NM}
      -DAR=${CMAKE_AR} -DOBJCOPY=${CMAKE_OBJCOPY} -DCOMPILER=${CMAKE_C_COMPILER} "-DLINK_FLAGS=${merging}"
      -P ${CMAKE_CURRENT_SOURCE_DIR}/hide_symbols.cmake)
endfunction()

function(tallow_jni_library name source)
  tallow_library(${name} SHARED ${source})
  tallow_export_only(${name} bindings/java/exports.map)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -fno-exceptions -fno-rtti)
  if(NOT ANDROID)
    find_program(JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin REQUIRED)
    file(REAL_PATH ${JAVAC} javac)
    cmake_path(GET javac PARENT_PATH jdk_bin)
    find_path(JNI_INCLUDE jni.h HINTS ${jdk_bin}/../include
      NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
    target_include_directories(${name} PRIVATE ${JNI_INCLUDE} ${JNI_INCLUDE}/${system})
  endif()
endfunction()

tallow_static_library(tallow)
tallow_library(tallow SHARED)
tallow_export_only(tallow bindings/c/exports.map)
if(TALLOW_JNI)
  tallow_jni_library(tallow_jni bindings/java/jni.cc)
endif()
if(TALLOW_TASKS)
  include(tasks.cmake)
endif()
