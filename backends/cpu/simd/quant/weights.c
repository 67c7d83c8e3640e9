#include "backends/cpu/simd/quant/weights.h"

#include "base/parallel.h"

#include <stdlib.h>

typedef struct packer {
    const byte_form *form;
    uint8_t *source;
    const void *packed;
} packer;

static int64_t matrix_size(const byte_form *f) {
    return f->taps * f->channels * f->columns;
}

static int64_t panel_width(const byte_form *f, int64_t panel) {
    return min_i64(PANEL_WIDTH, f->columns - panel * PANEL_WIDTH);
}

/* As near to the zero point as lets every weight fit in an int8. */
static int32_t choose_centre(const byte_form *f, const uint8_t *weights) {
    uint8_t flip = (uint8_t)sign_flip((tarn_dtype)f->type), least = UINT8_MAX, most = 0;
    if (f->zero + flip == 128)
        return (int32_t)f->zero;
    int64_t count = matrix_size(f);
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int64_t i = 0; i < count; i++) {
        uint8_t w = weights[i] ^ flip;
        least = w < least ? w : least;
        most = w > most ? w : most;
    }
    return (int32_t)clamp_i64(f->zero + flip, most - INT8_MAX, least - INT8_MIN) - flip;
}

INLINE void move_panel(const packer *p, int64_t matrix, int64_t panel, const bool packs) {
    const byte_form f = *p->form;
    byte_matrix m = packed_matrix(&f, p->packed, matrix);
    uint8_t *bytes = (uint8_t *)(m.panels + panel * form_steps(&f));
    uint8_t *first = p->source + matrix * matrix_size(&f) + panel * PANEL_WIDTH * f.column_stride;
    int64_t width = panel_width(&f, panel), k = 0;
    int32_t centre = m.facts->centre;
    if (packs)
        memset(bytes, 0, (size_t)form_steps(&f) * sizeof(panel_row));
    for (int64_t tap = 0; tap < f.taps; tap++) {
        for (int64_t channel = 0; channel < f.channels; channel++, k++) {
            uint8_t *plain = first + tap * f.tap_stride + channel * f.channel_stride;
            uint8_t *packed = bytes + (k >> 2) * (int64_t)sizeof(panel_row) + (k & 3);
            for (int64_t c = 0; c < width; c++, plain += f.column_stride) {
                if (packs)
                    packed[4 * c] = (uint8_t)(*plain - centre);
                else
                    *plain = (uint8_t)(packed[4 * c] + centre);
            }
        }
    }
}

INLINE vshort magnitude(vshort v) {
    return (v ^ v >> 15) - (v >> 15);
}

INLINE vshort pair_size(vint w) {
    return magnitude(even_signed(w)) + magnitude(odd_signed(w));
}

INLINE vshort pair_sum(vint w) {
    return even_signed(w) + odd_signed(w);
}

static struct panel_facts measure(const panel_row *panel, int64_t steps, int64_t width) {
    vshort too_large = {0};
    vfloat squares = {0};
    for (int64_t i = 0; HAS_PAIRS && i < steps * PANEL_VECTORS; i++) {
        vint w = ((const vint *)panel)[i];
        /* This is twice the sum of the weights of one sign. */
        too_large |= pair_size(w) + magnitude(pair_sum(w)) > 2 * (INT16_MAX / UINT8_MAX);
        squares += vto_float(multiply_words(even_signed(w), even_signed(w)) +
                             multiply_words(odd_signed(w), odd_signed(w)));
    }
    return (struct panel_facts){HAS_PAIRS && !vany((vint)too_large != 0),
                                (uint8_t)ceilf(sqrtf(vsum(squares) / (float)(4 * steps * width)))};
}

/* Writes the sums of the columns, and gives the panel's `heaviest`. */
static int64_t weigh(const panel_row *panel, int64_t steps, panel_row *sums) {
    int64_t heaviest = 0;
    for (int v = 0; v < PANEL_VECTORS; v++) {
        vint sum = {0}, size = {0};
        for (int64_t k = 0; k < steps; k++) {
            sum = vadd_wrapping(sum, add_words((vushort)pair_sum(panel[k].v[v])));
            size = vadd_wrapping(size, add_words((vushort)pair_size(panel[k].v[v])));
        }
        sums->v[v] = sum;
        for (int lane = 0; lane < LANES; lane++)
            heaviest = max_i64(heaviest, (size[lane] + llabs(sum[lane])) / 2);
    }
    return steps > INT32_MAX / 512 ? INT32_MAX : heaviest;
}

/* An item is one panel of one matrix. */
static void pack_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const packer *p = context;
    int64_t panels = form_panels(p->form), steps = form_steps(p->form);
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % panels;
        byte_matrix m = packed_matrix(p->form, p->packed, item / panels);
        move_panel(p, item / panels, panel, true);
        m.facts->panels[panel] =
            measure(m.panels + panel * steps, steps, panel_width(p->form, panel));
        int64_t heaviest = weigh(m.panels + panel * steps, steps, m.column_sums + panel);
        int64_t seen = atomic_load(&m.facts->heaviest);
        while (seen < heaviest &&
               !atomic_compare_exchange_weak(&m.facts->heaviest, &seen, heaviest))
            continue;
    }
}

void SIMD(pack_bytes)(const byte_form *f, const void *source, void *packed) {
    packer p = {f, (uint8_t *)source, packed};
    for (int64_t matrix = 0; matrix < f->count; matrix++) {
        byte_facts *facts = packed_matrix(f, packed, matrix).facts;
        facts->centre = choose_centre(f, p.source + matrix * matrix_size(f));
        atomic_init(&facts->heaviest, 0);
    }
    parallel_for(f->count * form_panels(f), form_steps(f) * 8 * PANEL_WIDTH, pack_panels, &p);
}

typedef struct byte_key {
    int64_t packer;
    byte_form form;
} byte_key;

static tarn_status *pack(const packing *p, void *target) {
    SIMD(pack_bytes)(&((const byte_key *)p->format)->form, p->source->data, target);
    return NULL;
}

static void unpack(const void *format, const void *packed, void *source) {
    packer p = {&((const byte_key *)format)->form, source, packed};
    for (int64_t matrix = 0; matrix < p.form->count; matrix++) {
        for (int64_t panel = 0; panel < form_panels(p.form); panel++)
            move_panel(&p, matrix, panel, false);
    }
}

tarn_status *SIMD(pack_constant_bytes)(prepare_context *context, const tensor *source,
                                       const byte_form *f, const void **packed) {
    byte_key key = {(intptr_t)pack, *f};
    packing p = {source,     &key,
                 sizeof key, (size_t)(f->count * packed_matrix_bytes(f)),
                 pack,       .unpack = unpack};
    void *made;
    TRY(weights_pack(context->weights, context->memory, &p, &made));
    *packed = made;
    return NULL;
}
