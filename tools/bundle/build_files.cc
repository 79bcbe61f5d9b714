#include "tools/bundle/build_files.h"

#include "compiler/ir/failure.h"
#include "tools/bundle/bundle.h"

namespace tallow::bundle {
namespace {

using compiler::Text;

constexpr const char* kCmake = R"(# @MARK@
if(ESP_PLATFORM)
  idf_component_register(SRCS @NAME@.cc @NAME@_model.cc INCLUDE_DIRS .)
  set(library ${COMPONENT_LIB})
elseif(ZEPHYR_CURRENT_MODULE_DIR)
  zephyr_library_named(@NAME@)
  zephyr_library_sources(@NAME@.cc @NAME@_model.cc)
  zephyr_include_directories(.)
  set(library @NAME@)
else()
  cmake_minimum_required(VERSION 3.16)
  project(@NAME@ CXX)
  add_library(@NAME@ STATIC @NAME@.cc @NAME@_model.cc)
  target_include_directories(@NAME@ PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_features(@NAME@ PRIVATE cxx_std_@STANDARD@)
  # Unoptimized, it would take several times the flash and the time, even in a debug build.
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" AND NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}" MATCHES "-O")
    target_compile_options(@NAME@ BEFORE PRIVATE -Os)
  endif()
  set(library @NAME@)
endif()

option(TALLOW_MESSAGES "Explain errors in words; without, only their numbers are left" ON)
option(TALLOW_PROFILE "Report the time of each layer" OFF)
if(NOT TALLOW_MESSAGES)
  target_compile_definitions(${library} PRIVATE TALLOW_NO_MESSAGES)
endif()
if(TALLOW_PROFILE)
  target_compile_definitions(${library} PRIVATE TALLOW_PROFILE)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(${library} PRIVATE -fno-exceptions -fno-rtti -ffp-contract=off)
endif()
)";

constexpr const char* kZephyrModule = R"(# @MARK@
name: @NAME@
build:
  cmake: .
  kconfig: zephyr/Kconfig
)";

constexpr const char* kKconfig = R"(# @MARK@
config TALLOW_BUNDLE_@NAME@
	def_bool y
	select CPP
)";

constexpr const char* kArduino = R"(# @MARK@
name=@NAME@
version=1.0.0
author=Tallow
maintainer=Tallow
sentence=A model and its runtime.
paragraph=
category=Data Processing
url=
architectures=*
)";

constexpr const char* kPlatformIo = R"({"description": "@MARK@",
 "name": "@NAME@", "version": "1.0.0", "frameworks": "*", "platforms": "*",
 "build": {"srcDir": "src", "includeDir": "src"}}
)";

}  // namespace

std::map<std::string, std::string> BuildFiles(const std::string& name, const Sources& sources) {
  const std::string comment = Text("/* ", kMark, " */\n");
  // Arduino compiles only what is in src, and its older tools know no .cc files. Any other
  // build that takes all of the folder must not get them twice.
  const auto forward = [&](const char* source) {
    return Text(comment, "#if defined(ARDUINO) || defined(PLATFORMIO)\n#include \"../", source,
                "\"\n#endif\n");
  };
  std::map<std::string, std::string> files = {
      {"CMakeLists.txt", kCmake},
      {"zephyr/module.yml", kZephyrModule},
      {"zephyr/Kconfig",
       Text(kKconfig, sources.needs_library ? "\tselect REQUIRES_FULL_LIBCPP\n" : "")},
      {"library.properties", kArduino},
      {"library.json", kPlatformIo},
      {"src/" + name + ".cpp", forward("@NAME@.cc")},
      {"src/" + name + "_model.cpp", forward("@NAME@_model.cc")}};
  for (const auto& [model, text] : sources.headers)
    files["src/" + model + ".h"] = Text(comment, "#include \"../", model, ".h\"\n");
  const std::pair<const char*, std::string> values[] = {
      {"@MARK@", kMark}, {"@NAME@", name}, {"@STANDARD@", sources.needs_library ? "17" : "11"}};
  for (auto& [path, text] : files) {
    for (const auto& [key, value] : values) {
      for (size_t at = 0; (at = text.find(key, at)) != std::string::npos;)
        text.replace(at, std::string_view(key).size(), value);
    }
  }
  return files;
}

}  // namespace tallow::bundle
