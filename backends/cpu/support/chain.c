#include "backends/cpu/support/chain.h"

#include "base/parallel.h"

#include <string.h>

/* A thread may repeat one of its lines in this many. */
enum { LINES_PER_REPEAT = 6 };

typedef struct stage {
    const step *step;
    int first_input; /* in the joined call */
    /* Places in a thread's scratch. */
    int64_t operands_at, lines_at;
} stage;

typedef struct chain {
    stage stages[MOST_STAGES];
    int count;
    int64_t band; /* of the last stage */
    int64_t kernel_scratch_at, thread_bytes;
} chain;

static int64_t line_bytes(const step *s) {
    const tensor *y = s->call.out;
    return (int64_t)tensor_bytes(y) / y->shape.dims[0] / y->shape.dims[2];
}

/* ---- Planning ---- */

/* The lines of stage `i` that are held for a band of the last. */
static int64_t lines_held(const stages *s, int i, int64_t band) {
    if (i == s->count - 1)
        return band;
    const banding *own = s->steps[i]->bands, *reader = s->steps[i + 1]->bands;
    int64_t read = lines_held(s, i + 1, band) * reader->axis.stride + window_extent(&reader->axis);
    return min_i64(read - 1 + 2 * (own->unit - 1), own->axis.out);
}

/* What each band after the first goes through. */
static int64_t working_bytes(const stages *s, int64_t band) {
    int64_t bytes = 0;
    for (int i = s->count - 1; i > 0; i--) {
        const window_axis *a = &s->steps[i]->bands->axis;
        int64_t held = min_i64((band - 1) * a->stride + window_extent(a), a->in);
        bytes += held * line_bytes(s->steps[i - 1]);
        band = min_i64(band * a->stride, a->in);
    }
    return bytes;
}

static int64_t least_band(const stages *s) {
    int64_t band = 1;
    for (int i = 0; i < s->count; i++) {
        const banding *b = s->steps[i]->bands;
        band = round_up(max_i64(ceil_div(band, b->axis.stride), b->least), b->unit);
    }
    return band;
}

static bool repeats_little(const stages *s) {
    int64_t threads = parallel_threads(), samples = s->steps[0]->call.out->shape.dims[0];
    int64_t repeated = 0;
    for (int i = s->count - 1; i >= 0; i--) {
        const banding *b = s->steps[i]->bands;
        repeated += b->unit - 1;
        if (samples % threads &&
            max_i64(repeated, 1) * LINES_PER_REPEAT * threads > samples * b->axis.out)
            return false;
        repeated = max_i64((repeated - 1) * b->axis.stride + window_extent(&b->axis), 0);
    }
    return true;
}

bool chain_pays(const cpu_description *cpu, const stages *s) {
    const step *last = s->steps[s->count - 1];
    int64_t passed = (int64_t)tensor_bytes(last->call.in) / parallel_threads();
    return !last->bands->needs_whole_input && passed > cpu->l2 / 2 &&
           working_bytes(s, least_band(s)) <= min_i64(cpu->l2 * 3 / 4, passed) && repeats_little(s);
}

static int64_t choose_band(const cpu_description *cpu, const stages *s) {
    const banding *last = s->steps[s->count - 1]->bands;
    int64_t band = least_band(s);
    while (band < last->axis.out && working_bytes(s, band + last->unit) <= cpu->l2 * 3 / 8)
        band += last->unit;
    return band;
}

/* ---- Running ---- */

/* Lines [first, end) of one sample. */
typedef struct lines {
    int64_t first, end;
} lines;

typedef struct worker {
    const chain *chain;
    char *scratch;
    int64_t sample;
    call calls[MOST_STAGES];
    tensor outputs[MOST_STAGES];
    lines held[MOST_STAGES];
} worker;

static void hold(worker *w, int i, lines wanted);

static void make(worker *w, int i, lines made) {
    const step *s = w->chain->stages[i].step;
    if (i) {
        const window_axis *a = &s->bands->axis;
        int64_t start = made.first * a->stride - a->pad_begin;
        int64_t stop = (made.end - 1) * a->stride - a->pad_begin + window_extent(a);
        hold(w, i - 1, (lines){clamp_i64(start, 0, a->in), clamp_i64(stop, 0, a->in)});
        tensor *inputs = (tensor *)(w->scratch + w->chain->stages[i].operands_at);
        inputs->data = w->outputs[i - 1].data;
    }
    s->bands->run(s->state, &(band){&w->calls[i], w->sample, made.first, made.end,
                                    w->scratch + w->chain->kernel_scratch_at});
}

/* Moves the lines that are still wanted to the top of the stage's room, and makes the rest. */
static void hold(worker *w, int i, lines wanted) {
    const stage *own = &w->chain->stages[i];
    const banding *b = own->step->bands;
    lines *held = &w->held[i];
    int64_t size = line_bytes(own->step);
    char *room = w->scratch + own->lines_at;
    if (wanted.end <= max_i64(held->end, wanted.first))
        return;
    if (wanted.first < held->end) {
        memmove(room, room + (wanted.first - held->first) * size,
                (size_t)((held->end - wanted.first) * size));
        held->first = wanted.first;
    } else {
        held->first = held->end = wanted.first - wanted.first % b->unit;
    }
    lines missing = {held->end, min_i64(round_up(wanted.end, b->unit), b->axis.out)};
    held->end = missing.end;
    /* Where the whole tensor would start. */
    uintptr_t before = (uintptr_t)((w->sample * b->axis.out + held->first) * size);
    w->outputs[i].data = (void *)((uintptr_t)room - before);
    make(w, i, missing);
}

static void copy_calls(worker *w, const call *joined) {
    for (int i = 0; i < w->chain->count; i++) {
        const stage *own = &w->chain->stages[i];
        call *c = &w->calls[i];
        *c = own->step->call;
        c->in = memcpy(w->scratch + own->operands_at, joined->in + own->first_input,
                       (size_t)c->inputs * sizeof(tensor));
        c->out = &w->outputs[i];
        c->outputs = 1;
        *c->out = i == w->chain->count - 1 ? *joined->out : *own->step->call.out;
    }
}

/* An item is one unit of the last stage's lines. */
static void run_units(void *context, int64_t begin, int64_t end, int thread) {
    const step *joined = context;
    const chain *c = joined->state;
    const banding *last = c->stages[c->count - 1].step->bands;
    int64_t units = ceil_div(last->axis.out, last->unit);
    worker w = {c, (char *)joined->scratch + thread * c->thread_bytes};
    copy_calls(&w, &joined->call);
    for (w.sample = begin / units; w.sample * units < end; w.sample++) {
        int64_t first = max_i64(begin - w.sample * units, 0) * last->unit;
        int64_t stop = min_i64((end - w.sample * units) * last->unit, last->axis.out);
        memset(w.held, 0, sizeof w.held);
        for (; first < stop; first += c->band)
            make(&w, c->count - 1, (lines){first, min_i64(first + c->band, stop)});
    }
}

static tarn_status *run_chain(step *s) {
    const chain *c = s->state;
    const step *last = c->stages[c->count - 1].step;
    int64_t units = s->call.out->shape.dims[0] * ceil_div(last->bands->axis.out, last->bands->unit);
    parallel_for_groups(units, units, INT32_MAX, run_units, s);
    return NULL;
}

static int64_t reserve(chain *c, int64_t bytes) {
    int64_t at = c->thread_bytes;
    c->thread_bytes += round_up(bytes, MEMORY_ALIGNMENT);
    return at;
}

tarn_status *chain_prepare(region *memory, const cpu_description *cpu, const stages *s,
                           step *joined) {
    chain *c;
    NEW(memory, c, 1);
    c->count = s->count;
    c->band = choose_band(cpu, s);
    int64_t kernel_scratch = 0;
    for (int i = 0, inputs = 0; i < s->count; inputs += s->steps[i++]->call.inputs) {
        const step *own = s->steps[i];
        int64_t held = i < s->count - 1 ? lines_held(s, i, c->band) : 0;
        c->stages[i] = (stage){own, inputs};
        c->stages[i].operands_at = reserve(c, own->call.inputs * (int64_t)sizeof(tensor));
        c->stages[i].lines_at = reserve(c, held * line_bytes(own));
        kernel_scratch = max_i64(kernel_scratch, (int64_t)own->bands->scratch_bytes);
    }
    c->kernel_scratch_at = reserve(c, kernel_scratch);
    joined->scratch_bytes = (size_t)(parallel_threads() * c->thread_bytes);
    joined->state = c;
    joined->run = run_chain;
    return NULL;
}
