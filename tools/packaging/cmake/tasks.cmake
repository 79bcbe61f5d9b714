# Sets OBJECTS and TASKS_OBJECTS to those of chat, speech and embeddings, without the runtime's.
# The dependencies are built as their overlays for Bazel build them.
set(OBJECTS)
set(folders miniaudio nlohmann_json/include oniguruma/generated oniguruma/src speexdsp/include/speex utf8proc)
list(TRANSFORM folders PREPEND ${here}/)
list(APPEND DEPENDENCY_INCLUDES ${folders})
set(TASKS_DEFINES DEVICE_IO ENCODING ENGINE GENERATION NODE_GRAPH RESOURCE_MANAGER THREADING)
list(TRANSFORM TASKS_DEFINES PREPEND MA_NO_)
list(APPEND TASKS_DEFINES ONIG_STATIC OUTSIDE_SPEEX RANDOM_PREFIX=speex_in_tallow UTF8PROC_STATIC)

tallow_dependency(miniaudio miniaudio SOURCES miniaudio.c DEFINES ${TASKS_DEFINES})
tallow_dependency(oniguruma oniguruma DEFINES ${TASKS_DEFINES}
  SOURCES src/ascii.c src/reg*.c src/st.c src/unicode.c src/unicode_*_key.c src/utf8.c)
tallow_dependency(speexdsp speexdsp SOURCES libspeexdsp/resample.c DEFINES FLOATING_POINT ${TASKS_DEFINES})
tallow_dependency(utf8proc utf8proc SOURCES utf8proc.c DEFINES ${TASKS_DEFINES})
tallow_code(tallow_tasks_own HOST ${TASKS_SOURCES})
set(TASKS_OBJECTS ${OBJECTS})
