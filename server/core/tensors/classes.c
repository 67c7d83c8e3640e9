#include "server/core/tensors/classes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct candidate {
    wide_number score;
    size_t index;
} candidate;

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

/* NaN comes last, and equals keep their order. */
static int by_score(const void *first, const void *second, void *type) {
    const candidate *a = first, *b = second;
    tarn_dtype wide = ((const datatype *)type)->wide;
    int order = wide == TARN_INT64    ? DESCENDING(a->score.integer, b->score.integer)
                : wide == TARN_UINT64 ? DESCENDING(a->score.natural, b->score.natural)
                                      : DESCENDING(a->score.real, b->score.real);
    if (!order && wide == TARN_FLOAT64)
        order = DESCENDING(!isnan(a->score.real), !isnan(b->score.real));
    return order ? order : DESCENDING(b->index, a->index);
}

static void write_class(const candidate *c, const datatype *type, const labels *names,
                        buffer *out) {
    char text[400]; /* the largest float64 has 309 digits */
    if (type->wide == TARN_INT64)
        snprintf(text, sizeof text, "%" PRId64 ":%zu", c->score.integer, c->index);
    else if (type->wide == TARN_UINT64)
        snprintf(text, sizeof text, "%" PRIu64 ":%zu", c->score.natural, c->index);
    else
        snprintf(text, sizeof text, "%f:%zu", c->score.real, c->index);
    const char *label = c->index < names->count ? names->names[c->index] : "";
    uint32_t size = (uint32_t)(strlen(text) + (*label ? 1 + strlen(label) : 0));
    buffer_add(out, &size, sizeof size);
    buffer_add_text(out, text);
    buffer_add_text(out, *label ? ":" : "");
    buffer_add_text(out, label);
}

static bool sort_row(const char *data, const datatype *type, size_t count, buffer *room,
                     problem *why) {
    room->size = 0;
    if (!buffer_reserve(room, count * sizeof(candidate)))
        return buffer_is_sound(room, "the classification", why);
    candidate *all = (candidate *)room->data;
    for (size_t i = 0; i < count; i++, data += tarn_dtype_size(type->type)) {
        all[i].index = i;
        if (!succeeded(tarn_convert(type->type, data, type->wide, &all[i].score, 1), why))
            return false;
    }
    qsort_r(all, count, sizeof *all, by_score, (void *)type);
    return true;
}

bool rank_classes(const tarn_value *scores, int64_t rows, uint64_t wanted, const labels *names,
                  tensor_form *form, dim_list *shape, problem *why) {
    const datatype *type = datatype_of(tarn_value_dtype(scores));
    size_t lines = rows == ANY ? 1 : (size_t)rows,
           classes = lines ? tarn_tensor_count(scores) / lines : 0;
    size_t kept = wanted < classes ? (size_t)wanted : classes;
    buffer room = {.account = form->account}, text = {.account = form->account};
    bool ok = true;
    for (size_t row = 0; ok && kept && row < lines; row++) {
        const char *data = tarn_tensor_data(scores);
        ok =
            sort_row(data + row * classes * tarn_dtype_size(type->type), type, classes, &room, why);
        for (size_t i = 0; ok && i < kept; i++)
            write_class((const candidate *)room.data + i, type, names, &text);
    }
    form->type = datatype_of(TARN_STRING);
    form->count = lines * kept;
    *shape = form->inner =
        rows == ANY ? (dim_list){1, {(int64_t)kept}} : (dim_list){2, {rows, (int64_t)kept}};
    ok = ok && buffer_is_sound(&text, "the classification", why) &&
         tensor_from_bytes(form, text.data, text.size, why);
    buffer_clear(&room);
    buffer_clear(&text);
    return ok;
}
