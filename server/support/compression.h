/* gzip, and the zlib format that both transports call deflate. */
#ifndef TARN_SERVER_SUPPORT_COMPRESSION_H
#define TARN_SERVER_SUPPORT_COMPRESSION_H

#include "server/support/buffer.h"

typedef enum encoding { ENCODING_NONE, ENCODING_GZIP, ENCODING_DEFLATE } encoding;

const char *encoding_name(encoding e);
bool encoding_named(const char *name, encoding *e, problem *why);

/* Both replace the buffer's bytes. Inflating takes either format, and keeps to the buffer's limit.
 */
bool buffer_inflate(buffer *b, problem *why);
bool buffer_deflate(buffer *b, encoding e, bool is_text, problem *why);

#endif
