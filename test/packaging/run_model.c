/* run_model MODEL FOLDER: reads FOLDER/input_N and writes FOLDER/output_N, as raw elements. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tallow/tallow.h"

enum { kMostTensors = 8 };

static void check(tallow_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", tallow_error_message(error));
  exit(1);
}

static void transfer(const char* folder, int is_input, size_t index, const tallow_tensor* tensor) {
  char path[4096];
  snprintf(path, sizeof(path), "%s/%s_%zu", folder, is_input ? "input" : "output", index);
  FILE* file = fopen(path, is_input ? "rb" : "wb");
  const size_t bytes = tensor->capacity - TALLOW_PADDING;
  if (file == NULL) exit(2);
  const size_t done =
      is_input ? fread(tensor->data, 1, bytes, file) : fwrite(tensor->data, 1, bytes, file);
  if (fclose(file) != 0 || done != bytes) exit(2);
}

int main(int argc, char** argv) {
  tallow_program* program = NULL;
  tallow_executor* executor = NULL;
  tallow_method_info method;
  if (argc != 3) return 2;
  check(tallow_program_load(argv[1], NULL, &program));
  check(tallow_program_method(program, NULL, &method));
  const tallow_executor_options options = {sizeof(options), 2, NULL, 0, NULL, TALLOW_AUTO};
  check(tallow_executor_create(program, &options, &executor));
  if (method.input_count > kMostTensors || method.output_count > kMostTensors) return 2;

  tallow_tensor inputs[kMostTensors] = {0};
  tallow_tensor outputs[kMostTensors] = {0};
  for (size_t i = 0; i < method.input_count; ++i) {
    tallow_tensor_info info;
    check(tallow_program_input(program, NULL, i, &info));
    inputs[i].type = info.type;
    inputs[i].rank = info.rank;
    memcpy(inputs[i].sizes, info.sizes, sizeof(info.sizes));
    check(tallow_tensor_allocate(&inputs[i]));
    transfer(argv[2], 1, i, &inputs[i]);
  }
  check(tallow_executor_run(executor, NULL, inputs, method.input_count, outputs,
                            method.output_count));
  for (size_t i = 0; i < method.output_count; ++i) transfer(argv[2], 0, i, &outputs[i]);
  tallow_executor_free(executor);
  tallow_program_free(program);
  return 0;
}
