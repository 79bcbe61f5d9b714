# shellcheck shell=bash
# For the fuzzer named in TALLOW_FUZZER, from the root: its first inputs, and what counts as a finding.
shopt -s nullglob
case $TALLOW_FUZZER in
  program | kernels | blobs) seeds=(test/formats/*.tlw) longest=100000 ;;
  vulkan) seeds=(test/formats/*vulkan*.tlw) longest=100000 ;;
  pt2) seeds=(examples/digits/digits.pt2) longest=100000 ;;
  onnx | tflite | pte) seeds=() longest=30000 ;;
  arrays) seeds=(examples/digits/calibration.npz) longest=8000 ;;
  state) seeds=(test/formats/*.state) longest=1000 ;;
  tokenizer | audio) seeds=() longest=6000 ;;
  *) seeds=() longest=1000 ;;
esac
findings=("test/fuzz/findings/$TALLOW_FUZZER"-*)
seeds+=("test/fuzz/seeds/$TALLOW_FUZZER"/* "${findings[@]}")
# shellcheck disable=SC2034 # the scripts that source this use it
options=(-max_len="$longest" -timeout=25 -rss_limit_mb=2500 -malloc_limit_mb=1024
  -entropic_scale_per_exec_time=1)
export UBSAN_OPTIONS=print_stacktrace=1
