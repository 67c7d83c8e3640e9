/* Runs element-wise engines, alone or fused, a block at a time. A loop sees only neighbouring
 * elements, so an input that is broadcast is first spread out in scratch memory. */
#include "backends/cpu/simd/elementwise/program.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "base/walk.h"

/* A room holds two blocks, so that a block can start anywhere in an input's period. */
enum { BLOCK_BYTES = 4096, ROOM_BYTES = 2 * BLOCK_BYTES + MEMORY_ALIGNMENT };

typedef struct source {
    walk walk;      /* the output, and this input */
    int64_t size;   /* of an element */
    int64_t period; /* the outputs after which it repeats */
    int64_t slip;   /* what a block adds to the position in that */
} source;

typedef struct runner {
    program program;
    source *sources; /* by input */
    int64_t block;   /* in elements */
    size_t thread_bytes;
    const step *step;
    atomic_bool divided_by_zero;
} runner;

/* Where a thread has a slot's elements. */
typedef struct place {
    const char *data;
    char *room;
    cursor next;          /* in an input's walk */
    int64_t phase;        /* in its period */
    const char *repeated; /* the one element that fills the room, if one does */
} place;

/* Fills whole vectors, past the end if need be. */
INLINE void fill(char *to, const char *value, int64_t size, int64_t count) {
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
    uint64_t bits = 0;
    memcpy(&bits, value, (size_t)size);
    words pattern =
        (words){0} + bits * (size == 8 ? 1 : UINT64_MAX / (((uint64_t)1 << 8 * size % 64) - 1));
    for (int64_t at = 0; at < count * size; at += VECTOR_BYTES)
        memcpy(to + at, &pattern, sizeof pattern);
}

INLINE void spread_run(char *to, const char *from, int64_t size, int64_t step, int64_t count) {
    if (step == 0) {
        fill(to, from, size, count);
    } else if (step == 1 && count * size >= 64) {
        memcpy(to, from, (size_t)(count * size));
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, from + i * step * size, (size_t)size);
    }
}

/* Moves on by `count` elements of the present run. */
INLINE void advance(const walk *w, cursor *c, int64_t count) {
    if (count == c->length) {
        cursor_next(w, c);
        return;
    }
    c->index[w->rank - 1] += count;
    c->offset[1] += count * walk_step(w, 1);
    c->length -= count;
    c->left -= count;
}

/* Whole runs along the next axis are taken together, as they may be very short. */
INLINE void spread_sized(const walk *w, cursor *c, int64_t count, char *to, const char *from,
                         int64_t size) {
    int outer = w->rank - 2;
    int64_t step = walk_step(w, 1), length = w->dims[outer + 1], pitch = w->strides[1][outer];
    while (count) {
        int64_t n = min_i64(c->length, count), runs = 0, ahead = w->dims[outer] - c->index[outer];
        const char *run = from + c->offset[1] * size;
        for (;; runs++, run += pitch * size) {
            spread_run(to, run, size, step, n);
            to += n * size;
            count -= n;
            if (n < length || count < n || runs + 1 == ahead)
                break;
        }
        c->index[outer] += runs;
        c->offset[1] += runs * pitch;
        c->left -= runs * length;
        advance(w, c, n);
    }
}

/* Copies the next `count` elements, of a walk of two axes or more. */
static void spread(const walk *w, cursor *c, int64_t count, char *to, const char *from,
                   size_t size) {
    if (size == 1)
        spread_sized(w, c, count, to, from, 1);
    else if (size == 2)
        spread_sized(w, c, count, to, from, 2);
    else if (size == 4)
        spread_sized(w, c, count, to, from, 4);
    else
        spread_sized(w, c, count, to, from, 8);
}

/* Points `p` at what the input gives to the outputs [at, at + count). */
static void fetch(const runner *r, const slot *s, int64_t at, int64_t count, place *p) {
    const source *from = &r->sources[s->input];
    const walk *w = &from->walk;
    const char *data = r->step->call.in[s->input].data;
    int64_t step = walk_step(w, 1);
    if (w->rank == 1) {
        p->data = step ? data + at * from->size : p->room;
    } else if (from->period <= r->block) {
        p->data = p->room + p->phase * from->size;
        p->phase += from->slip - (p->phase + from->slip < from->period ? 0 : from->period);
    } else {
        const char *first = data + p->next.offset[1] * from->size;
        bool one_run = p->next.length >= count;
        p->data = one_run && step == 1 ? first : p->room;
        if (one_run && (step == 1 || p->repeated == first)) {
            advance(w, &p->next, count);
            return;
        }
        spread(w, &p->next, count, p->room, data, (size_t)from->size);
        p->repeated = one_run && step == 0 ? first : NULL;
    }
}

/* Readies a place for the outputs [begin, end). What serves every block is spread only here. */
static void start_place(const runner *r, const slot *s, int64_t begin, int64_t end, place *p) {
    int64_t count = min_i64(r->block, end - begin);
    if (s->is_constant)
        fill(p->room, s->constant, (int64_t)tarn_dtype_size(s->type), count);
    if (s->input < 0)
        return;
    const source *from = &r->sources[s->input];
    const walk *w = &from->walk;
    const void *data = r->step->call.in[s->input].data;
    p->repeated = NULL;
    if (w->rank == 1) {
        if (!walk_step(w, 1))
            fill(p->room, data, from->size, count);
    } else if (from->period <= r->block) {
        count = min_i64(count + from->period, walk_count(w));
        p->next = cursor_start(w, 0, count);
        p->phase = begin % from->period;
        spread(w, &p->next, count, p->room, data, (size_t)from->size);
    } else {
        p->next = cursor_start(w, begin, end);
    }
}

static void run_range(void *context, int64_t begin, int64_t end, int thread) {
    runner *r = context;
    const list *slots = &r->program.slots, *instructions = &r->program.instructions;
    const tensor *y = r->step->call.out;
    char *rooms = scratch_at(r->step, (size_t)thread * r->thread_bytes);
    place *places = (place *)(rooms + (size_t)r->program.rooms * ROOM_BYTES);
    for (size_t i = 0; i < slots->count; i++) {
        const slot *s = slots->items[i];
        places[i].data = places[i].room = rooms + (size_t)s->room * ROOM_BYTES;
        if (s->last_reader)
            start_place(r, s, begin, end, &places[i]);
    }
    operands o = {0};
    for (int64_t at = begin; at < end; at += r->block) {
        int64_t count = min_i64(r->block, end - at);
        for (size_t i = 0; i < slots->count; i++) {
            const slot *s = slots->items[i];
            if (s->input >= 0 && s->last_reader)
                fetch(r, s, at, count, &places[i]);
        }
        for (size_t i = 0; i < instructions->count; i++) {
            const instruction *now = instructions->items[i];
            o.out = i + 1 < instructions->count ? places[now->out->index].room : tensor_at(y, at);
            o.x = places[now->x->index].data;
            o.y = now->y ? places[now->y->index].data : NULL;
            o.z = now->z ? places[now->z->index].data : NULL;
            o.function = &now->function;
            now->loop(&o, count);
        }
    }
    if (o.divided_by_zero)
        atomic_store(&r->divided_by_zero, true);
}

static tarn_status *run_formula(step *s) {
    runner *r = s->state;
    r->step = s;
    atomic_store_explicit(&r->divided_by_zero, false, memory_order_relaxed);
    parallel_for_groups(tensor_count(s->call.out), r->block, r->program.cost, run_range, r);
    if (atomic_load(&r->divided_by_zero))
        return fail(TARN_INVALID_ARGUMENT, "integer division by zero");
    return NULL;
}

/* False if in this layout some input would be read with a stride. */
static bool plan_sources(step *s, runner *r, layout l) {
    const call *c = &s->call;
    bool contiguous = true;
    step_use_layout(s, l);
    for (size_t i = 0; i < r->program.slots.count; i++) {
        const slot *from = r->program.slots.items[i];
        if (from->input < 0)
            continue;
        tensor x = c->in[from->input];
        /* Clip's bounds may have more axes than its input. */
        x.shape.rank *= tensor_count(&x) > 1;
        walk w = walk_broadcast(c->out, &x, 1);
        int64_t period = walk_count(&w);
        for (int a = 0; a < w.rank && !w.strides[1][a]; a++)
            period /= w.dims[a];
        r->sources[from->input] =
            (source){w, (int64_t)tarn_dtype_size(x.type), period, r->block % period};
        contiguous &= walk_step(&w, 1) <= 1;
        if (tensor_count(&x) == tensor_count(c->out) && x.type == c->out[0].type &&
            walk_step(&w, 1) <= 1 && w.rank == 1 && from->input < 32)
            s->in_place_inputs |= INPUT(from->input);
    }
    return contiguous;
}

static tarn_status *prepare_with(prepare_context *context, step *s, const formula *f) {
    const call *c = &s->call;
    runner *r;
    NEW(context->memory, r, 1);
    NEW(context->memory, r->sources, (size_t)c->inputs);
    TRY(SIMD(compile_formula)(context->memory, f, c, &r->program));
    size_t widest = 1;
    for (size_t i = 0; i < r->program.slots.count; i++) {
        size_t size = tarn_dtype_size(((const slot *)r->program.slots.items[i])->type);
        widest = size > widest ? size : widest;
    }
    r->block = BLOCK_BYTES / (int64_t)widest;
    bool channels_last = false;
    for (int k = 0; k < c->inputs; k++)
        channels_last |= c->in[k].layout == LAYOUT_CHANNELS_LAST &&
                         shape_equal(&c->in[k].shape, &c->out[0].shape);
    if (!channels_last || !plan_sources(s, r, LAYOUT_CHANNELS_LAST)) {
        s->in_place_inputs = 0;
        plan_sources(s, r, LAYOUT_PLAIN);
    }
    r->thread_bytes =
        (size_t)r->program.rooms * ROOM_BYTES +
        (size_t)round_up((int64_t)(r->program.slots.count * sizeof(place)), MEMORY_ALIGNMENT);
    s->scratch_bytes = (size_t)parallel_threads() * r->thread_bytes;
    s->state = r;
    s->run = run_formula;
    return NULL;
}

static tarn_status *prepare_formula(prepare_context *context, step *s) {
    return prepare_with(context, s, s->call.params);
}

static tarn_status *prepare_term(prepare_context *context, step *s) {
    const call *c = &s->call;
    term t = {term_kind_of(c), c->params, c->out[0].type, c->inputs};
    if (!t.kind || (t.kind == TERM_CAST && c->in[0].type == t.type))
        return declined();
    NEW(context->memory, t.operands, (size_t)t.count);
    for (int i = 0; i < t.count; i++)
        t.operands[i] = tensor_present(&c->in[i]) ? i : NO_OPERAND;
    return prepare_with(context, s, &(formula){1, &t});
}

const kernel SIMD(formula_kernels)[] = {
    {"formula", prepare_formula, KERNEL_PICKS_LAYOUTS},
    {"unary", prepare_term, KERNEL_PICKS_LAYOUTS},
    {"gated", prepare_term, KERNEL_PICKS_LAYOUTS},
    {"broadcast", prepare_term, KERNEL_PICKS_LAYOUTS},
    {"cast", prepare_term, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {"Where", prepare_term, KERNEL_PICKS_LAYOUTS},
    {"Clip", prepare_term, KERNEL_PICKS_LAYOUTS},
    {0},
};
