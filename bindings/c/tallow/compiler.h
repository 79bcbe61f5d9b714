/* Tallow's compiler, a library of its own that devices do not need.
 *
 * Requests and replies are JSON, which docs/c-api.md describes. Each function returns 0 or an
 * error's number, and sets a reply that the caller must free. The reply is NULL only if memory ran
 * out. */
#ifndef TALLOW_COMPILER_H
#define TALLOW_COMPILER_H

#include "tallow/tallow.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The plugins are those that are linked in; the request may name shared libraries too. */
TALLOW_API int32_t tallow_compile(const char* request, const tallow_plugin* const* plugins,
                                  size_t plugin_count, char** reply);

/* Describes a .tlw file. If `check` is not 0, all of it is read, to find any changed bit. */
TALLOW_API int32_t tallow_inspect(const void* data, size_t size, int32_t check, char** reply);

TALLOW_API void tallow_reply_free(char* reply);

#ifdef __cplusplus
}
#endif

#endif
