/* The released C ABI, on 64-bit systems. It compiles only while the headers agree with it. */
#include "tallow/compiler.h"
#include "tallow/plugin.h"

const char* tallow_version(void);
const char* tallow_error_message(const tallow_error* error);
int32_t tallow_error_code(const tallow_error* error);
void tallow_error_free(tallow_error* error);
tallow_error* tallow_tensor_allocate(tallow_tensor* tensor);
void tallow_tensor_free(void* data);
tallow_error* tallow_program_load(const char* path, const tallow_program_options* options,
                                  tallow_program** program);
tallow_error* tallow_program_load_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                             const tallow_program_options* options,
                                             tallow_program** program);
tallow_error* tallow_program_load_buffer(const void* data, size_t size,
                                         const tallow_program_options* options,
                                         tallow_program** program);
void tallow_program_free(tallow_program* program);
const void* tallow_program_bytes(const tallow_program* program, size_t* size);
tallow_error* tallow_program_method(const tallow_program* program, const char* method,
                                    tallow_method_info* info);
tallow_error* tallow_program_input(const tallow_program* program, const char* method, size_t index,
                                   tallow_tensor_info* info);
tallow_error* tallow_program_output(const tallow_program* program, const char* method, size_t index,
                                    tallow_tensor_info* info);
tallow_error* tallow_executor_create(const tallow_program* program,
                                     const tallow_executor_options* options,
                                     tallow_executor** executor);
void tallow_executor_free(tallow_executor* executor);
tallow_error* tallow_executor_run(tallow_executor* executor, const char* method,
                                  const tallow_tensor* inputs, size_t input_count,
                                  tallow_tensor* outputs, size_t output_count);
tallow_error* tallow_executor_reset(tallow_executor* executor);
void tallow_executor_cancel(tallow_executor* executor);
const tallow_plugin* tallow_plugin_entry(void);
tallow_error* tallow_plugin_load(const char* path, const tallow_plugin** plugin);
int32_t tallow_compile(const char* request, const tallow_plugin* const* plugins,
                       size_t plugin_count, char** reply);
int32_t tallow_inspect(const void* data, size_t size, int32_t check, char** reply);
void tallow_reply_free(char* reply);

#define FIELD(type, name, offset, bytes) \
  _Static_assert(offsetof(type, name) == (offset) && sizeof(((type*)0)->name) == (bytes), #name)

FIELD(tallow_tensor, data, 0, 8);
FIELD(tallow_tensor, capacity, 8, 8);
FIELD(tallow_tensor, type, 16, 4);
FIELD(tallow_tensor, rank, 20, 4);
FIELD(tallow_tensor, sizes, 24, 64);
FIELD(tallow_tensor, strides, 88, 8);
FIELD(tallow_program_options, struct_size, 0, 8);
FIELD(tallow_program_options, plugins, 8, 8);
FIELD(tallow_program_options, plugin_count, 16, 8);
FIELD(tallow_program_options, cache_dir, 24, 8);
FIELD(tallow_program_options, cache_size, 32, 8);
FIELD(tallow_method_info, input_count, 0, 8);
FIELD(tallow_method_info, output_count, 8, 8);
FIELD(tallow_method_info, signature, 16, 8);
FIELD(tallow_tensor_info, name, 0, 8);
FIELD(tallow_tensor_info, type, 8, 4);
FIELD(tallow_tensor_info, rank, 12, 4);
FIELD(tallow_tensor_info, sizes, 16, 64);
FIELD(tallow_tensor_info, scale, 80, 4);
FIELD(tallow_tensor_info, zero_point, 84, 4);
FIELD(tallow_tensor_info, is_mutated, 88, 4);
FIELD(tallow_executor_options, struct_size, 0, 8);
FIELD(tallow_executor_options, threads, 8, 4);
FIELD(tallow_executor_options, threads_of, 16, 8);
FIELD(tallow_executor_options, memory_limit, 24, 8);
FIELD(tallow_executor_options, seed, 32, 8);
FIELD(tallow_call, inputs, 0, 8);
FIELD(tallow_call, input_count, 8, 8);
FIELD(tallow_call, outputs, 16, 8);
FIELD(tallow_call, output_count, 24, 8);
FIELD(tallow_call, ints, 32, 8);
FIELD(tallow_call, int_count, 40, 8);
FIELD(tallow_call, floats, 48, 8);
FIELD(tallow_call, float_count, 56, 8);
FIELD(tallow_operator, name, 0, 8);
FIELD(tallow_operator, check, 8, 8);
FIELD(tallow_operator, run, 16, 8);
FIELD(tallow_node, name, 0, 8);
FIELD(tallow_node, call, 8, 64);
FIELD(tallow_node, input_ids, 72, 8);
FIELD(tallow_node, output_ids, 80, 8);
FIELD(tallow_partition, nodes, 0, 8);
FIELD(tallow_partition, node_count, 8, 8);
FIELD(tallow_partition, value_count, 16, 8);
FIELD(tallow_partition, input_count, 24, 8);
FIELD(tallow_partition, output_ids, 32, 8);
FIELD(tallow_partition, output_count, 40, 8);
FIELD(tallow_partition, write, 48, 8);
FIELD(tallow_partition, writer, 56, 8);
FIELD(tallow_delegate, name, 0, 8);
FIELD(tallow_delegate, why_not, 8, 8);
FIELD(tallow_delegate, preprocess, 16, 8);
FIELD(tallow_delegate, create, 24, 8);
FIELD(tallow_delegate, prepare, 32, 8);
FIELD(tallow_delegate, run, 40, 8);
FIELD(tallow_delegate, destroy, 48, 8);
FIELD(tallow_plugin, struct_size, 0, 8);
FIELD(tallow_plugin, operators, 8, 8);
FIELD(tallow_plugin, operator_count, 16, 8);
FIELD(tallow_plugin, delegates, 24, 8);
FIELD(tallow_plugin, delegate_count, 32, 8);

/* Only a struct that has a struct_size may grow. */
_Static_assert(sizeof(tallow_tensor) == 96, "");
_Static_assert(sizeof(tallow_method_info) == 24, "");
_Static_assert(sizeof(tallow_tensor_info) == 96, "");
_Static_assert(sizeof(tallow_call) == 64, "");
_Static_assert(sizeof(tallow_operator) == 24, "");
_Static_assert(sizeof(tallow_node) == 88, "");
_Static_assert(sizeof(tallow_partition) == 64, "");
_Static_assert(sizeof(tallow_delegate) == 56, "");

_Static_assert(TALLOW_MAX_RANK == 8 && TALLOW_PADDING == 16, "");
_Static_assert(TALLOW_FLOAT32 == 0, "");
_Static_assert(TALLOW_FLOAT64 == 1, "");
_Static_assert(TALLOW_FLOAT16 == 2, "");
_Static_assert(TALLOW_BFLOAT16 == 3, "");
_Static_assert(TALLOW_INT64 == 4, "");
_Static_assert(TALLOW_INT32 == 5, "");
_Static_assert(TALLOW_INT16 == 6, "");
_Static_assert(TALLOW_INT8 == 7, "");
_Static_assert(TALLOW_UINT8 == 8, "");
_Static_assert(TALLOW_BOOL == 9, "");

tallow_error* tallow_frame_write(const tallow_frame* frame, const tallow_frame_options* options,
                                 const tallow_tensor* tensor);
FIELD(tallow_plane, data, 0, 8);
FIELD(tallow_plane, size, 8, 8);
FIELD(tallow_plane, row_stride, 16, 8);
FIELD(tallow_plane, pixel_stride, 24, 8);
FIELD(tallow_frame, format, 0, 4);
FIELD(tallow_frame, width, 4, 4);
FIELD(tallow_frame, height, 8, 4);
FIELD(tallow_frame, rotation, 12, 4);
FIELD(tallow_frame, planes, 16, 96);
FIELD(tallow_frame_options, struct_size, 0, 8);
FIELD(tallow_frame_options, mean, 8, 12);
FIELD(tallow_frame_options, std, 20, 12);
FIELD(tallow_frame_options, scale, 32, 4);
FIELD(tallow_frame_options, zero_point, 36, 4);
_Static_assert(TALLOW_RGBA == 0 && TALLOW_BGRA == 1 && TALLOW_YUV_601 == 2, "");
_Static_assert(TALLOW_YUV_601_VIDEO == 3 && TALLOW_YUV_709 == 4 && TALLOW_YUV_709_VIDEO == 5, "");

tallow_error* tallow_program_describe(const tallow_program* program, tallow_program_info* info);
tallow_error* tallow_program_method_name(const tallow_program* program, size_t index,
                                         const char** name);
tallow_error* tallow_program_metadata(const tallow_program* program, size_t index,
                                      tallow_metadata* entry);
tallow_error* tallow_program_state(const tallow_program* program, size_t index,
                                   tallow_tensor_info* info);
tallow_error* tallow_executor_get_state(tallow_executor* executor, const char* name,
                                        tallow_tensor* tensor);
tallow_error* tallow_executor_set_state(tallow_executor* executor, const char* name,
                                        const tallow_tensor* tensor);
tallow_error* tallow_executor_save_state(tallow_executor* executor, const char* path,
                                         const char* const* names, size_t name_count);
tallow_error* tallow_executor_load_state(tallow_executor* executor, const char* path);
tallow_error* tallow_executor_trim(tallow_executor* executor);
FIELD(tallow_program_info, method_count, 0, 8);
FIELD(tallow_program_info, metadata_count, 8, 8);
FIELD(tallow_program_info, state_count, 16, 8);
FIELD(tallow_metadata, key, 0, 8);
FIELD(tallow_metadata, value, 8, 8);
FIELD(tallow_metadata, value_size, 16, 8);
_Static_assert(sizeof(tallow_program_info) == 24 && sizeof(tallow_metadata) == 24, "");

#include "tallow/tasks.h"

tallow_error* tallow_tokenizer_load(const char* path, tallow_tokenizer** tokenizer);
tallow_error* tallow_tokenizer_create(const tallow_program* program, tallow_tokenizer** tokenizer);
void tallow_tokenizer_free(tallow_tokenizer* tokenizer);
tallow_error* tallow_tokenizer_encode(const tallow_tokenizer* tokenizer, const char* text,
                                      size_t size, int32_t** ids, size_t* count);
tallow_error* tallow_tokenizer_decode(const tallow_tokenizer* tokenizer, const int32_t* ids,
                                      size_t count, char** text, size_t* size);
void tallow_tasks_free(void* result);
tallow_error* tallow_chat_create(const tallow_program* program, const tallow_chat_options* options,
                                 tallow_chat** chat);
void tallow_chat_free(tallow_chat* chat);
tallow_error* tallow_chat_begin(tallow_chat* chat, const char* text, size_t size,
                                const tallow_reply_options* options);
tallow_error* tallow_chat_next(tallow_chat* chat, tallow_text* piece);
void tallow_chat_cancel(tallow_chat* chat);
tallow_error* tallow_chat_describe(tallow_chat* chat, tallow_chat_info* info);
tallow_error* tallow_chat_score(tallow_chat* chat, const int32_t* tokens, size_t count,
                                float* scores);
tallow_error* tallow_chat_reset(tallow_chat* chat);
tallow_error* tallow_chat_save(tallow_chat* chat, const char* path);
tallow_error* tallow_chat_restore(tallow_chat* chat, const char* path);
tallow_error* tallow_transcriber_create(const tallow_program* program,
                                        const tallow_transcriber_options* options,
                                        tallow_transcriber** transcriber);
void tallow_transcriber_free(tallow_transcriber* transcriber);
tallow_error* tallow_transcriber_open(tallow_transcriber* transcriber, const char* path);
tallow_error* tallow_transcriber_feed(tallow_transcriber* transcriber, const float* samples,
                                      size_t frames, int32_t rate, int32_t channels);
tallow_error* tallow_transcriber_finish(tallow_transcriber* transcriber);
tallow_error* tallow_transcriber_next(tallow_transcriber* transcriber, tallow_segment* segment);
tallow_error* tallow_transcriber_reset(tallow_transcriber* transcriber);
void tallow_transcriber_cancel(tallow_transcriber* transcriber);
tallow_error* tallow_embedder_create(const tallow_program* program, int32_t threads,
                                     tallow_embedder** embedder);
void tallow_embedder_free(tallow_embedder* embedder);
size_t tallow_embedder_width(const tallow_embedder* embedder);
tallow_error* tallow_embedder_embed(tallow_embedder* embedder, const tallow_text* texts,
                                    size_t count, float* vectors);
FIELD(tallow_text, data, 0, 8);
FIELD(tallow_text, size, 8, 8);
FIELD(tallow_chat_options, struct_size, 0, 8);
FIELD(tallow_chat_options, threads, 8, 4);
FIELD(tallow_chat_options, system, 16, 8);
FIELD(tallow_reply_options, struct_size, 0, 8);
FIELD(tallow_reply_options, temperature, 8, 4);
FIELD(tallow_reply_options, top_k, 12, 4);
FIELD(tallow_reply_options, top_p, 16, 4);
FIELD(tallow_reply_options, min_p, 20, 4);
FIELD(tallow_reply_options, repetition_penalty, 24, 4);
FIELD(tallow_reply_options, presence_penalty, 28, 4);
FIELD(tallow_reply_options, frequency_penalty, 32, 4);
FIELD(tallow_reply_options, max_tokens, 40, 8);
FIELD(tallow_reply_options, seed, 48, 8);
FIELD(tallow_reply_options, stops, 56, 8);
FIELD(tallow_reply_options, stop_count, 64, 8);
FIELD(tallow_reply_options, json_schema, 72, 8);
FIELD(tallow_chat_info, ending, 0, 4);
FIELD(tallow_chat_info, reply_tokens, 8, 8);
FIELD(tallow_chat_info, held_tokens, 16, 8);
FIELD(tallow_chat_info, context, 24, 8);
FIELD(tallow_chat_info, computed_tokens, 32, 8);
FIELD(tallow_transcriber_options, struct_size, 0, 8);
FIELD(tallow_transcriber_options, threads, 8, 4);
FIELD(tallow_transcriber_options, language, 16, 8);
FIELD(tallow_transcriber_options, translates, 24, 4);
FIELD(tallow_segment, text, 0, 16);
FIELD(tallow_segment, language, 16, 8);
FIELD(tallow_segment, start, 24, 8);
FIELD(tallow_segment, end, 32, 8);
_Static_assert(sizeof(tallow_chat_info) == 40 && sizeof(tallow_segment) == 40, "");
_Static_assert(TALLOW_MODEL_DEFAULT == -1 && TALLOW_UNFINISHED == 0 && TALLOW_COMPLETE == 1, "");
_Static_assert(TALLOW_MAX_TOKENS == 2 && TALLOW_STOP_STRING == 3, "");
_Static_assert(TALLOW_CONTEXT_FULL == 4 && TALLOW_CANCELLED == 5, "");

tallow_error* tallow_executor_device(tallow_executor* executor, tallow_device_info* info);
tallow_error* tallow_chat_device(tallow_chat* chat, tallow_device_info* info);
tallow_error* tallow_transcriber_device(tallow_transcriber* transcriber, tallow_device_info* info);
tallow_error* tallow_embedder_device(tallow_embedder* embedder, tallow_device_info* info);
tallow_error* tallow_embedder_create_on(const tallow_program* program, int32_t threads,
                                        int64_t device, tallow_embedder** embedder);
FIELD(tallow_executor_options, device, 40, 8);
FIELD(tallow_chat_options, device, 24, 8);
FIELD(tallow_transcriber_options, device, 32, 8);
FIELD(tallow_device_info, device, 0, 4);
FIELD(tallow_device_info, name, 8, 8);
FIELD(tallow_device_info, reason, 16, 8);
_Static_assert(sizeof(tallow_device_info) == 24, "");
_Static_assert(TALLOW_AUTO == 0 && TALLOW_CPU == 1 && TALLOW_GPU == 2, "");
