#!/usr/bin/env bash
# Replays a fuzzer's past findings, and then runs it for a fixed number of inputs.
set -euo pipefail
export TALLOW_FUZZER=$1 TMPDIR=$TEST_TMPDIR
source test/fuzz/options.sh
((${#findings[@]} == 0)) || test/fuzz/fuzz "${options[@]}" "${findings[@]}"
mkdir "$TMPDIR/corpus"
((${#seeds[@]} == 0)) || cp "${seeds[@]}" "$TMPDIR/corpus"
test/fuzz/fuzz "${options[@]}" -seed=1 -runs="$2" -artifact_prefix="$TEST_UNDECLARED_OUTPUTS_DIR/" "$TMPDIR/corpus"
