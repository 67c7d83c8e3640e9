/* Austin Appleby's MurmurHash3, in its 32-bit form, of each element's bytes. */
#include "backends/backend.h"
#include "graph/ops/contrib/classical.h"

#include <string.h>

static uint32_t rotate(uint32_t x, int bits) {
    return x << bits | x >> (32 - bits);
}

static uint32_t scramble(uint32_t word) {
    return rotate(word * 0xCC9E2D51u, 15) * 0x1B873593u;
}

static inline uint32_t murmur(tarn_string bytes, uint32_t hash) {
    size_t whole = bytes.size / 4 * 4;
    uint32_t word;
    for (size_t at = 0; at < whole; at += 4) {
        memcpy(&word, bytes.data + at, 4);
        hash = rotate(hash ^ scramble(word), 13) * 5 + 0xE6546B64u;
    }
    word = 0;
    for (size_t at = bytes.size; at > whole; at--)
        word = word << 8 | (uint8_t)bytes.data[at - 1];
    hash ^= scramble(word);
    hash ^= (uint32_t)bytes.size;
    hash = (hash ^ hash >> 16) * 0x85EBCA6Bu;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35u;
    return hash ^ hash >> 16;
}

static tarn_status *run_hash(step *s) {
    const tensor *x = &s->call.in[0];
    uint32_t *y = s->call.out[0].data, seed = ((const hash_params *)s->call.params)->seed;
    size_t size = tarn_dtype_size(x->type);
    for (int64_t i = 0, count = tensor_count(x); i < count; i++)
        y[i] = murmur(x->type == TARN_STRING
                          ? ((const tarn_string *)x->data)[i]
                          : (tarn_string){(const char *)x->data + (size_t)i * size, size},
                      seed);
    return NULL;
}

const kernel portable_ml_hash_kernels[] = {
    {"MurmurHash3", .run = run_hash},
    {0},
};
