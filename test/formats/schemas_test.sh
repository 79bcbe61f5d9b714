#!/usr/bin/env bash
# Each schema may only have grown since its release, and each operator keeps its name.
set -euo pipefail
for released in test/formats/released/*.fbs; do
  "$1" --conform "$released" --cpp -o "$TEST_TMPDIR" "schema/${released##*/}"
done
while read -r name; do
  grep -q "^| \`$name\` |" docs/operators.md || { echo "the operator $name is gone" && exit 1; }
done <test/formats/released/operators.txt
