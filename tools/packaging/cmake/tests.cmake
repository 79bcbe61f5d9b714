# The C++ tests that SUITES names, for ctest.
# A cross build runs them through CMAKE_CROSSCOMPILING_EMULATOR.
enable_testing()
set(OBJECTS ${ALL_OBJECTS})
set(folders googlemock googlemock/include googletest googletest/include)
list(TRANSFORM folders PREPEND ${here}/googletest/)
list(APPEND DEPENDENCY_INCLUDES ${folders})
tallow_dependency(googletest googletest SOURCES googlemock/src/*.cc googletest/src/*.cc)
# It is the code under test that must be optimised.
add_compile_options(-O0)
if(TEST_SUPPORT_SOURCES)
  tallow_code(tallow_test_support HOST ${TEST_SUPPORT_SOURCES})
endif()
set(ALL_OBJECTS ${OBJECTS})

foreach(name ${SUITES})
  tallow_executable(${name}_test ${${name}_test_SOURCES})
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
