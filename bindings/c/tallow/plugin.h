/* Custom operators and delegates. A plugin needs only this header, and links nothing of Tallow's.
 *
 * A callback returns NULL on success, and else a message that stays valid, such as a literal. */
#ifndef TALLOW_PLUGIN_H
#define TALLOW_PLUGIN_H

#include "tallow/tallow.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All tensors are contiguous, and their data may be NULL until the run. */
typedef struct tallow_call {
  const tallow_tensor* inputs;
  size_t input_count;
  const tallow_tensor* outputs;
  size_t output_count;
  const int64_t* ints;
  size_t int_count;
  const double* floats;
  size_t float_count;
} tallow_call;

/* A call has the node's tensors, its ints and bools, and its floats, each in the schema's order
 * with lists spread out. PyTorch may leave out trailing arguments that have their default values.
 */
typedef struct tallow_operator {
  /* As under torch.ops, such as "my_library.my_operator". */
  const char* name;
  /* Called when compiling and whenever shapes change. Files are untrusted, so it must check all
   * that `run` relies on: counts, types and shapes, of the outputs too. */
  const char* (*check)(const tallow_call* call);
  /* Must not write to its inputs, and must give equal outputs for equal inputs. */
  const char* (*run)(const tallow_call* call);
} tallow_operator;

/* One of Tallow's operators (see docs/operators.md), at the example's sizes. Constants have data.
 */
typedef struct tallow_node {
  const char* name;
  tallow_call call;
  /* Within a partition, values are numbered: first its inputs that are not constants, in order. */
  const uint32_t* input_ids;
  const uint32_t* output_ids;
} tallow_node;

typedef struct tallow_partition {
  const tallow_node* nodes; /* in an order in which they can run */
  size_t node_count;
  size_t value_count;
  size_t input_count;
  const uint32_t* output_ids;
  size_t output_count;
  /* Appends to the blob. */
  void (*write)(const struct tallow_partition* self, const void* data, size_t size);
  void* writer;
} tallow_partition;

typedef struct tallow_delegate {
  const char* name;

  /* When compiling; both may be NULL in a build for devices. `why_not` gives NULL to take a node.
   * It is not asked about nodes whose integers depend on an input's size. */
  const char* (*why_not)(const tallow_node* node);
  const char* (*preprocess)(const tallow_partition* partition);

  /* When running. The blob is untrusted, 8-byte aligned, and outlives the instance. `prepare` is
   * called whenever shapes may have changed, with the partition's inputs and outputs. */
  const char* (*create)(const void* blob, size_t size, void** instance);
  const char* (*prepare)(void* instance, const tallow_call* call);
  const char* (*run)(void* instance, const tallow_call* call);
  void (*destroy)(void* instance);
} tallow_delegate;

struct tallow_plugin {
  size_t struct_size;
  const tallow_operator* operators;
  size_t operator_count;
  const tallow_delegate* delegates;
  size_t delegate_count;
};

/* What a plugin's shared library defines. */
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const tallow_plugin* tallow_plugin_entry(void);

/* Loads a shared library, which stays loaded, and gives its plugin. */
TALLOW_API tallow_error* tallow_plugin_load(const char* path, const tallow_plugin** plugin);

#ifdef __cplusplus
}
#endif

#endif
