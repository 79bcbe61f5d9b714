/* Chat, speech and embeddings, for programs from tallow-pretrained. They are in the library
 * tallow_tasks, which needs the library tallow.
 *
 * Errors are as in tallow/tallow.h. All text is UTF-8. Each object keeps what it needs of its
 * program, and takes one call at a time, unless it says otherwise. Each function that frees one
 * allows NULL. */
#ifndef TALLOW_TASKS_H
#define TALLOW_TASKS_H

#include <string.h>

#include "tallow.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Text that Tallow gives also ends in a zero. */
typedef struct tallow_text {
  const char* data;
  size_t size;
} tallow_text;

/* Any number of threads may share one. */
typedef struct tallow_tokenizer tallow_tokenizer;

/* From a tokenizer.json. */
TALLOW_API tallow_error* tallow_tokenizer_load(const char* path, tallow_tokenizer** tokenizer);
TALLOW_API tallow_error* tallow_tokenizer_create(const tallow_program* program,
                                                 tallow_tokenizer** tokenizer);
TALLOW_API void tallow_tokenizer_free(tallow_tokenizer* tokenizer);
/* These two give what the `tokenizers` library does by default. Free it with tallow_tasks_free. */
TALLOW_API tallow_error* tallow_tokenizer_encode(const tallow_tokenizer* tokenizer,
                                                 const char* text, size_t size, int32_t** ids,
                                                 size_t* count);
TALLOW_API tallow_error* tallow_tokenizer_decode(const tallow_tokenizer* tokenizer,
                                                 const int32_t* ids, size_t count, char** text,
                                                 size_t* size);
TALLOW_API void tallow_tasks_free(void* result);

typedef struct tallow_chat tallow_chat;

/* Zero the struct and set struct_size, or pass NULL for the defaults. */
typedef struct tallow_chat_options {
  size_t struct_size;
  /* 0 means one for each fast core. */
  int32_t threads;
  /* The system message, or NULL. */
  const char* system;
  /* As for an executor. */
  int64_t device;
} tallow_chat_options;

TALLOW_API tallow_error* tallow_chat_create(const tallow_program* program,
                                            const tallow_chat_options* options, tallow_chat** chat);
TALLOW_API void tallow_chat_free(tallow_chat* chat);
/* This and its like are as tallow_executor_device. */
TALLOW_API tallow_error* tallow_chat_device(tallow_chat* chat, tallow_device_info* info);

/* For the options that a model's own files may set. */
enum { TALLOW_MODEL_DEFAULT = -1 };

/* Start from tallow_reply_defaults(), or pass NULL for those. */
typedef struct tallow_reply_options {
  size_t struct_size;
  /* 0 takes the likeliest token. */
  float temperature;
  int32_t top_k;
  float top_p;
  float min_p;
  float repetition_penalty;
  float presence_penalty;
  float frequency_penalty;
  size_t max_tokens;
  /* If not NULL, it fixes the random numbers. */
  const uint64_t* seed;
  /* The reply ends before the first of these. */
  const char* const* stops;
  size_t stop_count;
  /* If not NULL, the reply is JSON that fits it, unless it is cut short. */
  const char* json_schema;
} tallow_reply_options;

static inline tallow_reply_options tallow_reply_defaults(void) {
  tallow_reply_options options;
  memset(&options, 0, sizeof(options));
  options.struct_size = sizeof(options);
  options.temperature = 0.7F;
  options.top_k = TALLOW_MODEL_DEFAULT;
  options.top_p = options.min_p = options.repetition_penalty = TALLOW_MODEL_DEFAULT;
  options.max_tokens = SIZE_MAX;
  return options;
}

/* Takes the user's message. This, a save, a restore and a reset first end a reply that is in
 * progress. What it has given stays in the conversation. If that is nothing, its message goes too.
 */
TALLOW_API tallow_error* tallow_chat_begin(tallow_chat* chat, const char* text, size_t size,
                                           const tallow_reply_options* options);
/* Does one step of the reply. The piece has whole characters, may be empty, and lives until the
 * next call. Its data is NULL once the reply has ended. */
TALLOW_API tallow_error* tallow_chat_next(tallow_chat* chat, tallow_text* piece);
/* From any thread: ends the reply soon, with no error. It is safe in a signal handler. */
TALLOW_API void tallow_chat_cancel(tallow_chat* chat);

/* Why a reply has ended. */
enum {
  TALLOW_UNFINISHED,
  TALLOW_COMPLETE,
  TALLOW_MAX_TOKENS,
  TALLOW_STOP_STRING,
  TALLOW_CONTEXT_FULL,
  TALLOW_CANCELLED
};

typedef struct tallow_chat_info {
  /* These two are of the latest reply. */
  int32_t ending;
  size_t reply_tokens;
  /* In the cache, and the most that it can hold. */
  size_t held_tokens;
  size_t context;
  /* Since the chat was made. */
  uint64_t computed_tokens;
} tallow_chat_info;

TALLOW_API tallow_error* tallow_chat_describe(tallow_chat* chat, tallow_chat_info* info);
/* Writes the log-probability of each token but the first. The conversation stays. */
TALLOW_API tallow_error* tallow_chat_score(tallow_chat* chat, const int32_t* tokens, size_t count,
                                           float* scores);
/* Forgets all but the system message that it was made with, and gives the cache's memory back. */
TALLOW_API tallow_error* tallow_chat_reset(tallow_chat* chat);
/* A saved state, with the messages and the cache, which only its owner can read. */
TALLOW_API tallow_error* tallow_chat_save(tallow_chat* chat, const char* path);
/* After a failure the conversation is as it was. */
TALLOW_API tallow_error* tallow_chat_restore(tallow_chat* chat, const char* path);

typedef struct tallow_transcriber tallow_transcriber;

/* Zero the struct and set struct_size, or pass NULL for the defaults. */
typedef struct tallow_transcriber_options {
  size_t struct_size;
  int32_t threads;
  /* A code such as "de", or NULL to have it detected in each recording. */
  const char* language;
  /* If not 0, the text is in English. */
  int32_t translates;
  int64_t device;
} tallow_transcriber_options;

/* Times are seconds from the start of the recording. The text lives until the next call. */
typedef struct tallow_segment {
  tallow_text text;
  const char* language;
  double start;
  double end;
} tallow_segment;

TALLOW_API tallow_error* tallow_transcriber_create(const tallow_program* program,
                                                   const tallow_transcriber_options* options,
                                                   tallow_transcriber** transcriber);
TALLOW_API void tallow_transcriber_free(tallow_transcriber* transcriber);
TALLOW_API tallow_error* tallow_transcriber_device(tallow_transcriber* transcriber,
                                                   tallow_device_info* info);
/* Makes a WAV, AIFF, FLAC or MP3 file the recording, whole and finished. It is read as it is
 * needed. */
TALLOW_API tallow_error* tallow_transcriber_open(tallow_transcriber* transcriber, const char* path);
/* Adds frames of interleaved samples, from -1 to 1. After a finished recording, it starts a new
 * one. */
TALLOW_API tallow_error* tallow_transcriber_feed(tallow_transcriber* transcriber,
                                                 const float* samples, size_t frames, int32_t rate,
                                                 int32_t channels);
/* Says that no more will come. */
TALLOW_API tallow_error* tallow_transcriber_finish(tallow_transcriber* transcriber);
/* Does the work, and gives the next segment. Its text's data is NULL if that needs more audio, or
 * at the end. After a failure, the recording is dropped. */
TALLOW_API tallow_error* tallow_transcriber_next(tallow_transcriber* transcriber,
                                                 tallow_segment* segment);
/* Drops the recording. */
TALLOW_API tallow_error* tallow_transcriber_reset(tallow_transcriber* transcriber);
/* From any thread: makes the work on this recording fail soon. It is safe in a signal handler. */
TALLOW_API void tallow_transcriber_cancel(tallow_transcriber* transcriber);

typedef struct tallow_embedder tallow_embedder;

TALLOW_API tallow_error* tallow_embedder_create(const tallow_program* program, int32_t threads,
                                                tallow_embedder** embedder);
/* The same, with the device as for an executor. */
TALLOW_API tallow_error* tallow_embedder_create_on(const tallow_program* program, int32_t threads,
                                                   int64_t device, tallow_embedder** embedder);
TALLOW_API void tallow_embedder_free(tallow_embedder* embedder);
TALLOW_API tallow_error* tallow_embedder_device(tallow_embedder* embedder,
                                                tallow_device_info* info);
TALLOW_API size_t tallow_embedder_width(const tallow_embedder* embedder);
/* Writes `width` floats for each text. */
TALLOW_API tallow_error* tallow_embedder_embed(tallow_embedder* embedder, const tallow_text* texts,
                                               size_t count, float* vectors);

#ifdef __cplusplus
}
#endif

#endif
