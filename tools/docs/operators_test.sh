#!/usr/bin/env bash
set -euo pipefail
tools/docs/operators | diff docs/operators.md - ||
  { echo "update it with: tools/bazel run //tools/docs:operators > docs/operators.md"; exit 1; }
