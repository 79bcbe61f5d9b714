#!/usr/bin/env bash
# A bundle joins sources into one, so their private names must differ, and it must find all that an
# operator needs. The second argument is a pattern for the runtimes to compile.
set -euo pipefail
"$1" "$TEST_TMPDIR"
cd "$TEST_TMPDIR"
[[ -f all.cc && -f linear.cc ]]
printf '%s\n' *.cc | grep -Ex "$2.cc" | xargs -P 2 -I{} g++ -std=c++17 -Wall -Werror {} -o {}.out
