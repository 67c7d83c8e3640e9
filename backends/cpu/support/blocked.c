/* A box of indices falls into a few parts that are each one strided copy: the whole blocks of an
 * axis, and the ragged ones at either end. */
#include "backends/cpu/support/blocked.h"

#include "backends/cpu/support/copy.h"
#include "base/pages.h"

typedef enum direction { PACK, UNPACK, CLEAR } direction;

typedef struct range {
    int64_t begin, end;
} range;

typedef struct box_copy {
    const blocked_form *form;
    direction direction;
    char *packed, *source;
    range box[BLOCKED_AXES];
    walk walk; /* the whole blocks that have been chosen so far */
} box_copy;

/* Offsets in the two forms, in elements. */
typedef struct place {
    int64_t packed, source;
} place;

static void copy_walk(const box_copy *c, place at) {
    static const char zero[LARGEST_ELEMENT];
    int64_t size = c->form->element_size;
    char *packed = c->packed + at.packed * size;
    if (c->direction == UNPACK)
        copy_strided(&c->walk, (size_t)size, c->source + at.source * size, packed);
    else
        copy_strided(&c->walk, (size_t)size, packed,
                     c->direction == PACK ? c->source + at.source * size : zero);
}

static void copy_range(box_copy *c, int axis, int level, range r, place at);

/* Part `r` of each of `count` blocks, from block `first` on. */
static void copy_blocks(box_copy *c, int axis, int level, int64_t first, int64_t count, range r,
                        place at) {
    if (count <= 0 || r.begin >= r.end)
        return;
    const blocked_axis *a = &c->form->axes[axis];
    int64_t unit = a->levels[level].unit;
    place step = {a->levels[level].stride, c->direction == CLEAR ? 0 : unit * a->source_stride};
    walk *w = &c->walk;
    w->dims[w->rank] = count;
    w->strides[c->direction == UNPACK][w->rank] = step.packed;
    w->strides[c->direction != UNPACK][w->rank++] = step.source;
    at = (place){at.packed + first * step.packed, at.source + first * step.source};
    if (unit > 1)
        copy_range(c, axis, level + 1, r, at);
    else if (axis + 1 < c->form->rank)
        copy_range(c, axis + 1, 0, c->box[axis + 1], at);
    else
        copy_walk(c, at);
    w->rank--;
}

static void copy_range(box_copy *c, int axis, int level, range r, place at) {
    int64_t unit = c->form->axes[axis].levels[level].unit;
    int64_t first = r.begin / unit, whole = ceil_div(r.begin, unit), last = r.end / unit;
    range head = {r.begin - first * unit, min_i64(r.end - first * unit, unit)};
    copy_blocks(c, axis, level, first, whole - first, head, at);
    copy_blocks(c, axis, level, whole, last - whole, (range){0, unit}, at);
    copy_blocks(c, axis, level, last, last >= whole, (range){0, r.end - last * unit}, at);
}

static int64_t padded_length(const blocked_axis *a) {
    return round_up(a->length, a->levels[0].unit);
}

/* Takes all of every axis but one. */
static void copy_box(box_copy c, int axis, range r) {
    for (int a = 0; a < c.form->rank; a++) {
        const blocked_axis *whole = &c.form->axes[a];
        c.box[a] = (range){0, c.direction == CLEAR ? padded_length(whole) : whole->length};
    }
    c.box[axis] = r;
    copy_range(&c, 0, 0, c.box[0], (place){0});
}

static void clear_padding(const blocked_form *form, void *packed) {
    for (int a = 0; a < form->rank; a++) {
        range padding = {form->axes[a].length, padded_length(&form->axes[a])};
        if (padding.begin < padding.end)
            copy_box((box_copy){form, CLEAR, packed}, a, padding);
    }
}

void blocked_pack(const blocked_form *form, const void *source, void *packed) {
    copy_box((box_copy){form, PACK, packed, (char *)source}, 0, (range){0, form->axes[0].length});
    clear_padding(form, packed);
}

static void unpack(const void *format, const void *packed, void *source) {
    const blocked_form *form = format;
    copy_box((box_copy){form, UNPACK, (char *)packed, source}, 0, (range){0, form->axes[0].length});
}

static int outermost_in_source(const blocked_form *form) {
    int outer = 0;
    for (int a = 1; a < form->rank; a++) {
        const blocked_axis *best = &form->axes[outer], *other = &form->axes[a];
        if (other->length > 1 && (best->length == 1 || other->source_stride > best->source_stride))
            outer = a;
    }
    return outer;
}

/* The source is given up from its start, as the packed form's pages are first touched. */
static void pack_in_slabs(const packing *p, void *target) {
    enum { SLABS = 16 };
    const blocked_form *form = p->format;
    int outer = outermost_in_source(form);
    const blocked_axis *a = &form->axes[outer];
    int64_t unit = a->levels[0].unit, slab = round_up(ceil_div(a->length, SLABS), unit);
    int64_t reach = ceil_div(a->length, unit) * a->levels[0].stride * form->element_size;
    bool scatters = reach < form->bytes;
    if (scatters)
        pages_prefer_small(target, p->bytes);
    for (int64_t begin = 0; begin < a->length; begin += slab) {
        int64_t end = min_i64(begin + slab, a->length);
        copy_box((box_copy){form, PACK, target, p->source->data}, outer, (range){begin, end});
        weights_consumed(p, (size_t)(end * a->source_stride * form->element_size));
    }
    clear_padding(form, target);
    if (scatters)
        pages_merge(target, p->bytes);
}

static tarn_status *pack(const packing *p, void *target) {
    if (p->dwindling)
        pack_in_slabs(p, target);
    else
        blocked_pack(p->format, p->source->data, target);
    return NULL;
}

tarn_status *blocked_pack_constant(prepare_context *context, const tensor *source,
                                   const blocked_form *form, void **packed) {
    int64_t count = 1;
    for (int a = 0; a < form->rank; a++)
        count *= form->axes[a].length;
    packing p = {source, form, sizeof *form, (size_t)form->bytes, pack};
    if (count == tensor_count(source))
        p.unpack = unpack;
    return weights_pack(context->weights, context->memory, &p, packed);
}
