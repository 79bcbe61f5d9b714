# Builds the npm package, in the folder `package` of the build.
set(package ${CMAKE_CURRENT_BINARY_DIR}/package)
include(cmake/tasks.cmake)

# The other arguments are the headers whose functions JavaScript may call.
function(tallow_module name objects options)
  tallow_abi(exports ${ARGN})
  list(APPEND exports free memalign)
  list(TRANSFORM exports PREPEND _)
  list(JOIN exports , exports)
  foreach(variant ${name} ${name}_threads)
    add_executable(${variant} ${objects})
    set_target_properties(${variant} PROPERTIES SUFFIX .mjs LINKER_LANGUAGE CXX
      RUNTIME_OUTPUT_DIRECTORY ${package}/wasm)
    # A stack that comes first cannot overflow into other data.
    target_link_options(${variant} PRIVATE ${options} -O2 -msimd128 --no-entry -sEXPORT_ES6 -sMODULARIZE
      -sEXPORTED_FUNCTIONS=${exports} -sENVIRONMENT=web,worker,node -sDYNAMIC_EXECUTION=0
      -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=4MB LINKER:--stack-first)
  endforeach()
  target_link_options(${name} PRIVATE -sEXPORTED_RUNTIME_METHODS=FS,wasmMemory)
  target_link_options(${name}_threads PRIVATE -pthread -sEXPORTED_RUNTIME_METHODS=FS,PThread,wasmMemory
    -sDEFAULT_PTHREAD_STACK_SIZE=1MB -Wno-pthreads-mem-growth)
endfunction()

tallow_module(runtime "${RUNTIME_OBJECTS}" "" include/tallow/tallow.h)
tallow_module(tasks "${RUNTIME_OBJECTS};${TASKS_OBJECTS}" -fwasm-exceptions include/tallow/tallow.h
  include/tallow/tasks.h)

file(STRINGS include/tallow/tallow.h VERSION REGEX "define TALLOW_VERSION")
string(REGEX MATCH "[0-9.]+" VERSION "${VERSION}")
configure_file(bindings/js/package.json ${package}/package.json @ONLY)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/bindings/js bindings/js/*.mjs bindings/js/*.mts)
foreach(file ${files})
  configure_file(bindings/js/${file} ${package}/${file} COPYONLY)
endforeach()
file(COPY licenses DESTINATION ${package})
file(COPY ${EMSCRIPTEN_ROOT_PATH}/LICENSE DESTINATION ${package}/licenses/emscripten)
add_custom_target(tallow_web DEPENDS runtime runtime_threads tasks tasks_threads)

# Those of the kernels need only the compiler's graph.
if(TALLOW_TESTS)
  set(OBJECTS ${RUNTIME_OBJECTS})
  list(FILTER COMPILER_SOURCES INCLUDE REGEX ^compiler/ir/)
  tallow_code(tallow_ir HOST ${COMPILER_SOURCES} ${FIRMWARE_SOURCES})
  set(ALL_OBJECTS ${OBJECTS})
  set(SUITES kernels)
  set(TEST_SUPPORT_SOURCES)
  add_compile_options(-fwasm-exceptions)
  add_link_options(-O1 -fwasm-exceptions -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB -sEXIT_RUNTIME)
  include(cmake/tests.cmake)
endif()
