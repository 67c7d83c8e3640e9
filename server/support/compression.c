#include "server/support/compression.h"

#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

enum { PIECE_BYTES = 32 << 10, WRITES_GZIP = 16, READS_EITHER = 32, MEMORY_LEVEL = 8 };

static const char *const names[] = {"identity", "gzip", "deflate"};

const char *encoding_name(encoding e) {
    return names[e];
}

bool encoding_named(const char *name, encoding *e, problem *why) {
    for (*e = ENCODING_NONE; *e <= ENCODING_DEFLATE; ++*e)
        if (strcasecmp(name, names[*e]) == 0)
            return true;
    *e = ENCODING_NONE;
    return refuse(why, FAULT_WRONG_ENCODING, "the encoding \"%.40s\" is neither gzip nor deflate",
                  name);
}

/* Passes `in`, from where the stream stands, through `step`. Returns zlib's last code. */
static int pump(z_stream *z, int (*step)(z_streamp, int), const buffer *in, buffer *out) {
    int code = Z_OK;
    while (code == Z_OK && !out->failure.status) {
        unsigned char piece[PIECE_BYTES];
        size_t left = in->size - (size_t)((const char *)z->next_in - in->data);
        z->avail_in = left < PIECE_BYTES ? (uInt)left : PIECE_BYTES;
        z->next_out = piece;
        z->avail_out = sizeof piece;
        code = step(z, step == deflate && left == z->avail_in ? Z_FINISH : Z_NO_FLUSH);
        buffer_add(out, piece, sizeof piece - z->avail_out);
    }
    z->next_out = NULL;
    return code;
}

bool buffer_inflate(buffer *b, problem *why) {
    if (!b->size)
        return true;
    buffer out = {.limit = b->limit, .account = b->account};
    z_stream z = {.next_in = (const Bytef *)b->data};
    int code = inflateInit2(&z, MAX_WBITS + READS_EITHER);
    /* A gzip file may be several, one after another. */
    while (code == Z_OK && (code = pump(&z, inflate, b, &out)) == Z_STREAM_END &&
           (const char *)z.next_in < b->data + b->size)
        code = inflateReset(&z);

    bool ok = buffer_is_sound(&out, "the inflated body", why) &&
              (code != Z_MEM_ERROR || no_memory(why)) &&
              (code == Z_STREAM_END ||
               invalid(why, "the body cannot be inflated: %s", z.msg ? z.msg : "it ends too soon"));
    inflateEnd(&z);
    buffer_clear(b);
    *b = out;
    return ok;
}

bool buffer_deflate(buffer *b, encoding e, bool is_text, problem *why) {
    buffer out = {.account = b->account};
    z_stream z = {.next_in = (const Bytef *)b->data};
    /* Searching numbers for repeats finds few, and takes most of the time. */
    int code = deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED,
                            MAX_WBITS + (e == ENCODING_GZIP ? WRITES_GZIP : 0), MEMORY_LEVEL,
                            is_text ? Z_DEFAULT_STRATEGY : Z_RLE);
    if (code == Z_OK)
        code = pump(&z, deflate, b, &out);
    deflateEnd(&z);
    buffer_clear(b);
    *b = out;
    return buffer_is_sound(b, "the response", why) && (code == Z_STREAM_END || no_memory(why));
}
