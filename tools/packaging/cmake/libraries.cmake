# How Tallow's own code is compiled, and how the objects in OBJECTS become libraries.
if(WIN32)
  set(SYSTEM_LIBRARIES pthread synchronization)
elseif(NOT EMSCRIPTEN)
  find_package(Threads REQUIRED)
  set(SYSTEM_LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
endif()

# tallow_code(NAME DEVICE|HOST SOURCES...) adds to OBJECTS. Only host code has exceptions and RTTI.
macro(tallow_code name kind)
  tallow_objects(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_STANDARD 17)
  set(options -ffp-contract=off)
  if(${kind} STREQUAL DEVICE)
    list(APPEND options -fno-exceptions -fno-rtti)
  elseif(EMSCRIPTEN)
    list(APPEND options -fwasm-exceptions)
  endif()
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${options}>")
  target_compile_definitions(${name} PRIVATE ${HIGHWAY_DEFINES} ${TASKS_DEFINES})
  target_include_directories(${name} PRIVATE . include)
  target_include_directories(${name} SYSTEM PRIVATE ${DEPENDENCY_INCLUDES})
endmacro()

# The functions of the C ABI that these files declare.
function(tallow_abi result)
  foreach(file ${ARGN})
    file(READ ${PROJECT_SOURCE_DIR}/${file} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    string(REGEX MATCHALL "TALLOW_API [a-z][^;(]*\\(" found "${text}")
    list(TRANSFORM found REPLACE "^.*[ \n](tallow_[a-z_]+)\\($" "\\1")
    list(APPEND names ${found})
  endforeach()
  list(REMOVE_DUPLICATES names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(tallow_library name kind)
  add_library(${name} ${kind} ${OBJECTS} ${ARGN})
  add_library(Tallow::${name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC include)
  target_link_libraries(${name} PRIVATE ${SYSTEM_LIBRARIES})
endfunction()

set(DROP_UNUSED LINKER:$<IF:$<BOOL:${APPLE}>,-dead_strip,--gc-sections>)

# The other arguments are the files that declare its functions.
function(tallow_export_only name map)
  target_link_options(${name} PRIVATE ${DROP_UNUSED})
  if(WIN32)
    tallow_abi(names ${ARGN})
    list(JOIN names "\n" names)
    file(CONFIGURE OUTPUT ${name}.def CONTENT "EXPORTS\n${names}\n")
    target_sources(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.def)
  elseif(NOT APPLE)
    # Android has 16 KB pages on newer devices.
    target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${map}"
      LINKER:-z,max-page-size=16384 LINKER:-z,common-page-size=16384 LINKER:-z,defs)
  endif()
endfunction()

function(tallow_shared_library name)
  tallow_library(${name} SHARED)
  tallow_export_only(${name} bindings/c/exports.map ${ARGN})
endfunction()

# From these sources and ALL_OBJECTS.
function(tallow_executable name)
  set(OBJECTS ${ALL_OBJECTS})
  tallow_code(${name}_own HOST ${ARGN})
  add_executable(${name} ${OBJECTS})
  target_link_libraries(${name} PRIVATE ${SYSTEM_LIBRARIES})
  target_link_options(${name} PRIVATE ${DROP_UNUSED})
endfunction()

if(APPLE)
  set(merging "-arch ${processor} -isysroot '${CMAKE_OSX_SYSROOT}'")
  if(CMAKE_OSX_DEPLOYMENT_TARGET)
    string(APPEND merging " ${CMAKE_C_OSX_DEPLOYMENT_TARGET_FLAG}${CMAKE_OSX_DEPLOYMENT_TARGET}")
  endif()
endif()

# Gives NAME_static.
function(tallow_static_library name)
  tallow_library(${name}_static STATIC)
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name})
  target_link_options(${name}_static INTERFACE ${DROP_UNUSED})
  add_custom_command(TARGET ${name}_static POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:${name}_static> -DNAME=${name} -DNM=${CMAKE_NM}
      -DAR=${CMAKE_AR} -DOBJCOPY=${CMAKE_OBJCOPY} -DCOMPILER=${CMAKE_C_COMPILER} "-DLINK_FLAGS=${merging}"
      -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hide_symbols.cmake)
endfunction()

function(tallow_jni_library name source)
  tallow_library(${name} SHARED ${source})
  tallow_export_only(${name} bindings/java/exports.map ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -fno-exceptions -fno-rtti)
  if(NOT ANDROID)
    find_program(JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin REQUIRED)
    file(REAL_PATH ${JAVAC} javac)
    cmake_path(GET javac PARENT_PATH jdk_bin)
    find_path(JNI_INCLUDE jni.h HINTS ${jdk_bin}/../include
      NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
    string(REPLACE windows win32 system ${system})
    target_include_directories(${name} PRIVATE ${JNI_INCLUDE} ${JNI_INCLUDE}/${system})
  endif()
endfunction()
