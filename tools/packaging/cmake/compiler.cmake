# Gives Tallow::compiler and the program, and installs them with the other shared libraries.
set(OBJECTS)
set(folders cli11/include minizip minizip/contrib/minizip protozero/include)
list(TRANSFORM folders PREPEND ${here}/)
list(APPEND DEPENDENCY_INCLUDES ${folders})
tallow_dependency(minizip minizip SOURCES *.c contrib/minizip/*.c DEFINES NOUNCRYPT)
tallow_code(tallow_compiler_own HOST ${COMPILER_SOURCES})
# As in compiler/frontends/tflite/BUILD.bazel.
target_compile_definitions(tallow_compiler_own PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
list(APPEND OBJECTS ${VULKAN_LOWERING_OBJECTS})
set(COMPILER_OBJECTS ${OBJECTS})

list(APPEND OBJECTS ${CORE_OBJECTS})
tallow_code(tallow_compiler_abi HOST ${COMPILER_ABI_SOURCES})
tallow_shared_library(tallow_compiler include/tallow/compiler.h ${COMPILER_ABI_SOURCES})
add_library(Tallow::compiler ALIAS tallow_compiler)

set(OBJECTS ${RUNTIME_OBJECTS} ${TASKS_OBJECTS} ${COMPILER_OBJECTS} ${VULKAN_OBJECTS})
tallow_code(tallow_firmware DEVICE ${FIRMWARE_SOURCES})
set(ALL_OBJECTS ${OBJECTS})

tallow_executable(tallow_program ${PROGRAM_SOURCES})
set_target_properties(tallow_program PROPERTIES OUTPUT_NAME tallow)

set_target_properties(tallow_tasks PROPERTIES INSTALL_RPATH $<IF:$<BOOL:${APPLE}>,@loader_path,$ORIGIN>
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS tallow tallow_tasks tallow_vulkan tallow_compiler tallow_program
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(DIRECTORY include licenses DESTINATION .)
