/* Tallow's runtime. This is the stable ABI: all other languages sit on it.
 *
 * A function that can fail returns NULL on success, and else an error that the caller must free.
 * On Windows too, paths are UTF-8. */
#ifndef TALLOW_TALLOW_H
#define TALLOW_TALLOW_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define TALLOW_API /* The DLLs list what they export. */
#else
#define TALLOW_API __attribute__((visibility("default")))
#endif

#define TALLOW_VERSION "0.1.0"
#define TALLOW_MAX_RANK 8
/* A tensor is always used in place if its capacity leaves this many bytes after its elements. */
#define TALLOW_PADDING 16

/* Of the library, which may be newer than this header. */
TALLOW_API const char* tallow_version(void);

typedef struct tallow_error tallow_error;

/* What happened, the likely cause, and what to do. Valid until the error is freed. */
TALLOW_API const char* tallow_error_message(const tallow_error* error);
/* One of the numbers in docs/errors.md. */
TALLOW_API int32_t tallow_error_code(const tallow_error* error);
TALLOW_API void tallow_error_free(tallow_error* error);

enum {
  TALLOW_FLOAT32,
  TALLOW_FLOAT64,
  TALLOW_FLOAT16,
  TALLOW_BFLOAT16,
  TALLOW_INT64,
  TALLOW_INT32,
  TALLOW_INT16,
  TALLOW_INT8,
  TALLOW_UINT8,
  TALLOW_BOOL
};

/* A view of memory. It owns nothing. */
typedef struct tallow_tensor {
  void* data;
  /* The bytes that may be read from `data` on. For an input, 0 means just its elements. */
  size_t capacity;
  int32_t type;
  int32_t rank;
  int64_t sizes[TALLOW_MAX_RANK];
  /* In elements, one for each dimension, or NULL for contiguous data. Only inputs may have them. */
  const int64_t* strides;
} tallow_tensor;

/* Given type, rank and sizes, sets data to zeroed memory that is used in place, and capacity. */
TALLOW_API tallow_error* tallow_tensor_allocate(tallow_tensor* tensor);
/* Frees the data of a tensor that Tallow has allocated. NULL is allowed. */
TALLOW_API void tallow_tensor_free(void* data);

/* How a frame's bytes stand for colours. The first two have one plane, and the others have Y, U and
 * V, with one U and V for 2x2 pixels. Their levels go from 0 to 255 or, for video, from 16. */
enum {
  TALLOW_RGBA,
  TALLOW_BGRA,
  TALLOW_YUV_601, /* as Android's YUV_420_888 */
  TALLOW_YUV_601_VIDEO,
  TALLOW_YUV_709,
  TALLOW_YUV_709_VIDEO
};

/* All counts are bytes. */
typedef struct tallow_plane {
  const void* data;
  size_t size;
  size_t row_stride;
  size_t pixel_stride;
} tallow_plane;

/* A view of a camera's frame, with sides of at most 16384. */
typedef struct tallow_frame {
  int32_t format;
  int32_t width;
  int32_t height;
  /* The clockwise degrees that make it upright: 0, 90, 180 or 270. */
  int32_t rotation;
  tallow_plane planes[3];
} tallow_frame;

/* Zero the struct and set struct_size, or pass NULL for the defaults. */
typedef struct tallow_frame_options {
  size_t struct_size;
  /* For R, G and B: a number is (level / 255 - mean) / std. A std of 0 means 1. */
  float mean[3];
  float std[3];
  /* For an int8 tensor: those of its tallow_tensor_info. */
  float scale;
  int32_t zero_point;
} tallow_frame_options;

/* Turns the frame upright, crops its middle and resizes that to the tensor, as RGB. The tensor is
 * contiguous, with 3 channels first or last. It is float32, int8, or uint8 for the plain levels. */
TALLOW_API tallow_error* tallow_frame_write(const tallow_frame* frame,
                                            const tallow_frame_options* options,
                                            const tallow_tensor* tensor);

/* A verified model. It never changes, and any number of threads may share it. */
typedef struct tallow_program tallow_program;
typedef struct tallow_plugin tallow_plugin;

/* For both kinds of options: zero the struct and set struct_size, or pass NULL for the defaults. */
typedef struct tallow_program_options {
  size_t struct_size;
  /* They must outlive the program. See tallow/plugin.h. */
  const tallow_plugin* const* plugins;
  size_t plugin_count;
  /* A folder in which to keep packed weights from one start to the next, or NULL. */
  const char* cache_dir;
  /* The most bytes that the caches of all models may take in it, or 0 for 2 GiB. */
  uint64_t cache_size;
} tallow_program_options;

/* Maps the file. It may be deleted or replaced afterwards. Once it is written to in place, each
 * call on the program and its executors fails. */
TALLOW_API tallow_error* tallow_program_load(const char* path,
                                             const tallow_program_options* options,
                                             tallow_program** program);
/* Maps a part of an open file, such as an asset within an APK. The offset must be a multiple of 4.
 * The descriptor stays the caller's, who may close it at once. */
TALLOW_API tallow_error* tallow_program_load_descriptor(int descriptor, uint64_t offset,
                                                        uint64_t length,
                                                        const tallow_program_options* options,
                                                        tallow_program** program);
/* Uses the bytes in place. They must be 4-byte aligned, and outlive the program and its executors.
 */
TALLOW_API tallow_error* tallow_program_load_buffer(const void* data, size_t size,
                                                    const tallow_program_options* options,
                                                    tallow_program** program);
/* Executors keep their program alive, so it may be freed before them. NULL is allowed. */
TALLOW_API void tallow_program_free(tallow_program* program);

/* The whole .tlw file, or NULL and 0 if that has been written to. */
TALLOW_API const void* tallow_program_bytes(const tallow_program* program, size_t* size);

typedef struct tallow_program_info {
  size_t method_count;
  size_t metadata_count;
  size_t state_count;
} tallow_program_info;

TALLOW_API tallow_error* tallow_program_describe(const tallow_program* program,
                                                 tallow_program_info* info);
/* The name lives as long as the program. */
TALLOW_API tallow_error* tallow_program_method_name(const tallow_program* program, size_t index,
                                                    const char** name);

/* UTF-8, which ends in a zero and lives as long as the program. */
typedef struct tallow_metadata {
  const char* key;
  const char* value;
  size_t value_size;
} tallow_metadata;

TALLOW_API tallow_error* tallow_program_metadata(const tallow_program* program, size_t index,
                                                 tallow_metadata* entry);

/* What a method takes and gives. The text lives as long as the program. */
typedef struct tallow_method_info {
  size_t input_count;
  size_t output_count;
  /* JSON: how Python nests the inputs and outputs. */
  const char* signature;
} tallow_method_info;

/* Wherever a method is named, NULL means "forward". */
TALLOW_API tallow_error* tallow_program_method(const tallow_program* program, const char* method,
                                               tallow_method_info* info);

/* One input, output or state. The name lives as long as the program. */
typedef struct tallow_tensor_info {
  const char* name;
  int32_t type;
  int32_t rank;
  /* -1 where the size varies. */
  int64_t sizes[TALLOW_MAX_RANK];
  /* Unless the scale is 0, an int8 element q stands for (q - zero_point) * scale. */
  float scale;
  int32_t zero_point;
  /* Not 0 for an input or a state that the model writes to. */
  int32_t is_mutated;
} tallow_tensor_info;

TALLOW_API tallow_error* tallow_program_input(const tallow_program* program, const char* method,
                                              size_t index, tallow_tensor_info* info);
TALLOW_API tallow_error* tallow_program_output(const tallow_program* program, const char* method,
                                               size_t index, tallow_tensor_info* info);
TALLOW_API tallow_error* tallow_program_state(const tallow_program* program, size_t index,
                                              tallow_tensor_info* info);

/* The memory, state and threads for running a program, one call at a time. */
typedef struct tallow_executor tallow_executor;

/* What a model runs on. It needs a body for the GPU, which `--delegate vulkan` gives it. */
enum {
  TALLOW_AUTO, /* the GPU, unless it is missing, wrong or slower */
  TALLOW_CPU,
  TALLOW_GPU /* or else an error */
};

typedef struct tallow_executor_options {
  size_t struct_size;
  /* Including the caller's. 0 means one for each fast core. */
  int32_t threads;
  /* If not NULL, it takes turns on this executor's threads, and `threads` is ignored. That suits
   * executors that run one after the other. Either may be freed first. */
  const tallow_executor* threads_of;
  /* The most bytes that it may allocate, with the weights that it packs and one run's outputs, or 0
   * for no limit. */
  uint64_t memory_limit;
  /* If not NULL, it fixes the model's random numbers. Otherwise each executor has its own. */
  const uint64_t* seed;
  /* TALLOW_AUTO, TALLOW_CPU or TALLOW_GPU. */
  int64_t device;
} tallow_executor_options;

/* A program's first executor verifies its weights. */
TALLOW_API tallow_error* tallow_executor_create(const tallow_program* program,
                                                const tallow_executor_options* options,
                                                tallow_executor** executor);
/* No call on it may be in progress. NULL is allowed. */
TALLOW_API void tallow_executor_free(tallow_executor* executor);

/* Inputs that the model changes are written back, and must share no memory with other inputs.
 *
 * Set an output's data and capacity to supply its memory, or zero it and Tallow allocates memory
 * that is then yours to free. Either way, Tallow sets its type, rank and sizes. After a failure
 * nothing is left to free. */
TALLOW_API tallow_error* tallow_executor_run(tallow_executor* executor, const char* method,
                                             const tallow_tensor* inputs, size_t input_count,
                                             tallow_tensor* outputs, size_t output_count);
/* Puts the model's state back to its initial values. Replaceable weights stay as they are. If the
 * GPU was lost, it opens that again. */
TALLOW_API tallow_error* tallow_executor_reset(tallow_executor* executor);

/* Copies a state out. The tensor is as one of a run's outputs. */
TALLOW_API tallow_error* tallow_executor_get_state(tallow_executor* executor, const char* name,
                                                   tallow_tensor* tensor);
/* Copies a tensor of the state's type and shape in. */
TALLOW_API tallow_error* tallow_executor_set_state(tallow_executor* executor, const char* name,
                                                   const tallow_tensor* tensor);
/* Saves all state if names is NULL. A name may have * and ? in it. What was at the path stays,
 * unless all goes well. */
TALLOW_API tallow_error* tallow_executor_save_state(tallow_executor* executor, const char* path,
                                                    const char* const* names, size_t name_count);
/* Sets the state that the file holds, and keeps the rest. After a failure nothing has changed. */
TALLOW_API tallow_error* tallow_executor_load_state(tallow_executor* executor, const char* path);

/* The text lives until the next call on the executor. */
typedef struct tallow_device_info {
  /* TALLOW_CPU or TALLOW_GPU. */
  int32_t device;
  /* "CPU", or what its driver calls the GPU. */
  const char* name;
  /* Why it is this one. */
  const char* reason;
} tallow_device_info;

/* With TALLOW_AUTO, a run may move the model to the CPU. So ask after one. */
TALLOW_API tallow_error* tallow_executor_device(tallow_executor* executor,
                                                tallow_device_info* info);

/* Gives back the working memory of earlier runs, and keeps the state. */
TALLOW_API tallow_error* tallow_executor_trim(tallow_executor* executor);
/* From any thread: makes the run in progress fail soon. It is safe in a signal handler. */
TALLOW_API void tallow_executor_cancel(tallow_executor* executor);

#ifdef __cplusplus
}
#endif

#endif
