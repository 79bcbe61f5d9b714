# Gives Tallow::tallow (shared), Tallow::tallow_static, Tallow::tallow_tasks,
# Tallow::tallow_tasks_static and Tallow::compiler.
if(TARGET Tallow::tallow)
  return()
endif()

function(_tallow_import name kind file)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Tallow::${name} ${kind} IMPORTED)
  set_target_properties(Tallow::${name} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

_tallow_import(tallow SHARED libtallow.so)
_tallow_import(tallow_static STATIC libtallow.a stdc++ m dl -pthread)
_tallow_import(tallow_tasks SHARED libtallow_tasks.so Tallow::tallow)
_tallow_import(tallow_tasks_static STATIC libtallow_tasks.a Tallow::tallow_static)
_tallow_import(compiler SHARED libtallow_compiler.so)
