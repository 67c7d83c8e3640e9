/* Lays out a plan's buffers by replaying its steps against a best-fit allocator. */
#include "runtime/plan.h"

typedef struct hole {
    size_t offset;
    size_t bytes;
} hole;

/* With a fixed number of holes, the cost stays linear in the steps. Past it, space is wasted. */
enum { MOST_HOLES = 128 };

typedef struct space {
    hole holes[MOST_HOLES]; /* by offset */
    size_t count;
    size_t end;
} space;

static size_t padded(const buffer *b) {
    return (size_t)round_up((int64_t)b->bytes, b->on_gpu ? DEVICE_ALIGNMENT : MEMORY_ALIGNMENT);
}

static void remove_hole(space *s, size_t at) {
    memmove(&s->holes[at], &s->holes[at + 1], (--s->count - at) * sizeof(hole));
}

static size_t take(space *s, size_t bytes) {
    size_t best = s->count;
    for (size_t i = 0; i < s->count; i++) {
        if (s->holes[i].bytes >= bytes &&
            (best == s->count || s->holes[i].bytes < s->holes[best].bytes))
            best = i;
    }
    if (best == s->count) {
        if (s->count && s->holes[best - 1].offset + s->holes[best - 1].bytes == s->end)
            s->end = s->holes[--s->count].offset;
        s->end += bytes;
        return s->end - bytes;
    }
    hole found = s->holes[best];
    s->holes[best] = (hole){found.offset + bytes, found.bytes - bytes};
    if (found.bytes == bytes)
        remove_hole(s, best);
    return found.offset;
}

static void give_back(space *s, hole freed) {
    size_t at = 0;
    while (at < s->count && s->holes[at].offset < freed.offset)
        at++;
    if (at < s->count && freed.offset + freed.bytes == s->holes[at].offset) {
        freed.bytes += s->holes[at].bytes;
        remove_hole(s, at);
    }
    if (at && s->holes[at - 1].offset + s->holes[at - 1].bytes == freed.offset) {
        s->holes[at - 1].bytes += freed.bytes;
    } else if (s->count < MOST_HOLES) {
        memmove(&s->holes[at + 1], &s->holes[at], (s->count++ - at) * sizeof(hole));
        s->holes[at] = freed;
    }
}

#define RELEASED SIZE_MAX

static bool in_arena(const buffer *b) {
    return b && b->kind == BUFFER_ARENA;
}

static tarn_status *acquire(plan *p, space *spaces, buffer *b) {
    if (!in_arena(b))
        return NULL;
    if (SEPARATE_ALLOCATIONS)
        return b->on_gpu ? lane_buffer(p->lane, &p->memory, b->bytes, &b->own)
                         : region_buffer(&p->memory, b->bytes, &b->own);
    space *s = &spaces[b->on_gpu];
    if (b->bytes > INT64_MAX / 4 || s->end > INT64_MAX / 4)
        return out_of_memory();
    b->offset = take(s, padded(b));
    return NULL;
}

static void release_if_dead(space *spaces, buffer *b, size_t now) {
    if (in_arena(b) && b->last_step == now && !SEPARATE_ALLOCATIONS) {
        give_back(&spaces[b->on_gpu], (hole){b->offset, padded(b)});
        b->last_step = RELEASED;
    }
}

/* An input whose memory output 0 can take over: the step may overwrite it in each of its roles. */
static buffer *donor(const planned_step *s, size_t now) {
    const call *c = &s->step.call;
    const buffer *out = s->buffers[c->inputs];
    for (int i = 0; in_arena(out) && i < c->inputs && i < 32; i++) {
        buffer *b = s->buffers[i];
        bool fits = in_arena(b) && b->last_step == now && b->bytes == out->bytes;
        for (int k = 0; fits && k < c->inputs; k++)
            fits = s->buffers[k] != b ||
                   (input_in(k, s->step.in_place_inputs) &&
                    (c->in[k].layout == c->out[0].layout || layouts_coincide(&c->in[k].shape)));
        if (fits)
            return b;
    }
    return NULL;
}

void find_last_steps(plan *p) {
    for (size_t now = 0; now < p->steps.count; now++) {
        const planned_step *s = p->steps.items[now];
        for (int i = 0; i < s->step.call.inputs + s->step.call.outputs; i++) {
            if (s->buffers[i])
                s->buffers[i]->last_step = now;
        }
        if (s->scratch)
            s->scratch->last_step = now;
    }
}

tarn_status *arena_lay_out(plan *p) {
    find_last_steps(p);
    space spaces[2] = {0}; /* the host's and the device's */
    for (size_t now = 0; now < p->steps.count; now++) {
        const planned_step *s = p->steps.items[now];
        int inputs = s->step.call.inputs, tensors = inputs + s->step.call.outputs;
        buffer *reused = donor(s, now);
        if (reused) {
            s->buffers[inputs]->offset = reused->offset;
            s->buffers[inputs]->own = reused->own;
            reused->last_step = RELEASED;
        }
        for (int i = reused ? inputs + 1 : inputs; i < tensors; i++)
            TRY(acquire(p, spaces, s->buffers[i]));
        TRY(acquire(p, spaces, s->scratch));
        release_if_dead(spaces, s->scratch, now);
        for (int i = 0; i < tensors; i++)
            release_if_dead(spaces, s->buffers[i], now);
    }
    p->arena_bytes = spaces[0].end;
    p->gpu_arena_bytes = spaces[1].end;
    return NULL;
}
