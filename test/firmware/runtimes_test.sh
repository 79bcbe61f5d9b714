#!/usr/bin/env bash
# A bundle joins sources into one, so their private names must differ, and it must find all that an
# operator needs.
set -euo pipefail
"$1" "$TEST_TMPDIR"
cd "$TEST_TMPDIR"
[[ -f all.cc && -f linear.cc ]]
printf '%s\n' *.cc | xargs -P 2 -I{} g++ -std=c++17 -Wall -Werror {} -o {}.out
