# Gives Tallow::tallow_tasks (shared), Tallow::tallow_tasks_static and, for Java, tallow_tasks_jni.
# The dependencies are built as their overlays for Bazel build them.
set(OBJECTS)
set(DEPENDENCY_INCLUDES miniaudio nlohmann_json/include oniguruma/generated oniguruma/src
  speexdsp/include/speex utf8proc)
list(TRANSFORM DEPENDENCY_INCLUDES PREPEND ${here}/)
set(defines DEVICE_IO ENCODING ENGINE GENERATION NODE_GRAPH RESOURCE_MANAGER THREADING)
list(TRANSFORM defines PREPEND MA_NO_)
list(APPEND defines _FILE_OFFSET_BITS=64 OUTSIDE_SPEEX RANDOM_PREFIX=speex_in_tallow UTF8PROC_STATIC)

tallow_dependency(miniaudio miniaudio SOURCES miniaudio.c DEFINES ${defines})
tallow_dependency(oniguruma oniguruma
  SOURCES src/ascii.c src/reg*.c src/st.c src/unicode.c src/unicode_*_key.c src/utf8.c)
tallow_dependency(speexdsp speexdsp SOURCES libspeexdsp/resample.c DEFINES FLOATING_POINT ${defines})
tallow_dependency(utf8proc utf8proc SOURCES utf8proc.c DEFINES ${defines})

file(GLOB_RECURSE sources tasks/*.cc)
tallow_objects(tallow_tasks_own ${sources} bindings/c/tasks.cc)
target_compile_features(tallow_tasks_own PRIVATE cxx_std_17)
target_compile_options(tallow_tasks_own PRIVATE -ffp-contract=off)
target_compile_definitions(tallow_tasks_own PRIVATE ${defines})
target_include_directories(tallow_tasks_own PRIVATE . include)
target_include_directories(tallow_tasks_own SYSTEM PRIVATE ${DEPENDENCY_INCLUDES})

tallow_static_library(tallow_tasks)
target_link_libraries(tallow_tasks_static PUBLIC tallow_static)
tallow_library(tallow_tasks SHARED)
tallow_export_only(tallow_tasks bindings/c/exports.map)
target_link_libraries(tallow_tasks PUBLIC tallow)
if(TALLOW_JNI)
  tallow_jni_library(tallow_tasks_jni bindings/java/tasks_jni.cc)
  target_link_libraries(tallow_tasks_jni PRIVATE tallow_jni)
endif()
