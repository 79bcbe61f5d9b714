# Leaves only the C ABI under its own names in the static library LIBRARY, so that an app may link
# another XNNPACK, cpuinfo or Highway beside it. The other symbols get NAME at their end.
cmake_minimum_required(VERSION 3.22)

if(NOT OBJCOPY AND NOT LINK_FLAGS)
  message(FATAL_ERROR "the symbols of ${LIBRARY} cannot be hidden\n"
    "  cause: CMake has found no objcopy for this target\n"
    "  fix:   set CMAKE_OBJCOPY, for example to llvm-objcopy")
elseif(NOT OBJCOPY)
  # Xcode has no objcopy, but its linker makes hidden symbols local as it merges objects.
  separate_arguments(flags UNIX_COMMAND "${LINK_FLAGS}")
  execute_process(COMMAND ${COMPILER} ${flags} -r -nostdlib -Wl,-force_load,${LIBRARY} -o ${LIBRARY}.o
    COMMAND_ERROR_IS_FATAL ANY)
  file(REMOVE ${LIBRARY})
  execute_process(COMMAND ${AR} rcs ${LIBRARY} ${LIBRARY}.o COMMAND_ERROR_IS_FATAL ANY)
  return()
endif()

# Renaming works with any linker, and leaves it free to drop what a selection does not use. A group
# of constructors is known by a local symbol, whose kind is n.
execute_process(COMMAND ${NM} --defined-only -P ${LIBRARY} OUTPUT_VARIABLE listing
  ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[^ \n]+ [A-Zuvwi] |\n_Z[^ \n]*[CD]5[^ \n]* [a-z] " names "${listing}")
list(TRANSFORM names REPLACE "^\n([^ ]+) . $" "\\1")
list(REMOVE_DUPLICATES names)
list(FILTER names EXCLUDE REGEX "^_?tallow_")
list(TRANSFORM names REPLACE "^.+$" "\\0 \\0.${NAME}\n")
file(WRITE ${LIBRARY}.names ${names})
execute_process(COMMAND ${OBJCOPY} --redefine-syms=${LIBRARY}.names ${LIBRARY} COMMAND_ERROR_IS_FATAL ANY)
