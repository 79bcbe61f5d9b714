# Sets `architecture`, and the options for all code on this target.
if(MSVC)
  message(FATAL_ERROR "Tallow cannot be built with Microsoft's compiler\n"
    "  cause: its kernels use extensions of GCC and Clang\n"
    "  fix:   build it with MinGW-w64, as in MSYS2's UCRT64; any compiler can then call tallow.dll")
endif()

set(processor "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()
if(EMSCRIPTEN)
  set(architecture wasm32)
  # The same objects are linked with threads and without.
  add_compile_options(-msimd128 -pthread)
elseif(processor MATCHES "^(x86_64|AMD64)$")
  set(architecture x86_64)
elseif(processor MATCHES "^(aarch64|arm64)$" AND NOT WIN32)
  set(architecture aarch64)
elseif(processor MATCHES "^arm(v7.*|v8l)?$")
  set(architecture armv7)
  # The SIMD kernels need NEON with fused multiply-adds, which the Cortex-A7 and all since have.
  add_compile_options(-march=armv7-a -mfpu=neon-vfpv4 $<$<C_COMPILER_ID:GNU>:-mfp16-format=ieee>)
else()
  message(FATAL_ERROR "Tallow cannot be built for '${processor}' on ${CMAKE_SYSTEM_NAME}\n"
    "  cause: it has kernels for x86-64, WebAssembly and, except on Windows, arm64 and 32-bit Arm\n"
    "  fix:   build for one of those at a time; `tallow bundle` makes sources for any CPU")
endif()

if(NOT EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
# Optimised even in a debug build, where kernels would be many times slower. -O3 only adds size.
add_compile_options(-O2 -DNDEBUG -fvisibility=hidden -ffunction-sections -fdata-sections
  $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
add_compile_definitions(_FILE_OFFSET_BITS=64)

if(APPLE)
  # Only on a Mac does CMake find out that there is an rpath.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
  set(CMAKE_SHARED_LIBRARY_RUNTIME_CXX_FLAG -Wl,-rpath,)
elseif(WIN32)
  add_compile_definitions(_USE_MATH_DEFINES _WIN32_WINNT=0x0A00 NOMINMAX)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # GCC spills AVX registers with aligned moves, to a stack that Windows aligns only to 16 bytes.
    add_compile_options(-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
  endif()
  # Windows has no DLLs of MinGW's. Programs get as much stack as on Linux.
  add_link_options(-static LINKER:--stack,8388608)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
endif()
