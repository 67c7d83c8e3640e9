/* DequantizePacked. */
#include "backends/backend.h"
#include "backends/cpu/support/gguf_blocks.h"
#include "base/parallel.h"

#define DECODER(name, ...) gguf_decode_##name,
static gguf_decoder *const decoders[] = {GGUF_FORMATS(DECODER)};

static void decode_blocks(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const gguf_params *p = c->params;
    for (int64_t block = begin; block < end; block++) {
        const uint8_t *from = (const uint8_t *)c->in[0].data + block * p->block_bytes;
        int64_t first = block * p->block_elements;
        if (p->type == TARN_FLOAT32) {
            decoders[p->format](from, (float *)c->out[0].data + first);
        } else {
            float y[GGUF_MOST_ELEMENTS];
            decoders[p->format](from, y);
            convert_numbers((strip){TARN_FLOAT32, y, 0, 1}, tensor_strip(c->out, first, 1),
                            p->block_elements, (cast_rules){0});
        }
    }
}

static tarn_status *run_gguf(step *s) {
    const gguf_params *p = s->call.params;
    parallel_for(tensor_count(s->call.out) / p->block_elements, 8 * p->block_elements,
                 decode_blocks, &s->call);
    return NULL;
}

const kernel portable_gguf_kernels[] = {{"DequantizePacked", .run = run_gguf}, {0}};
