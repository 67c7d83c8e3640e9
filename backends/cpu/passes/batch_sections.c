/* The cost model of batch slices: each slice reads a section's constants again, but keeps its
 * activations in cache. */
#include "backends/cpu/passes/batch_sections.h"

#include "base/parallel.h"

/* One node should touch about a thread's share of the cache. Fuzzers' tiny tensors divide that. */
#ifndef SLICE_DIVISOR
#define SLICE_DIVISOR 1
#endif

/* A section's constants may fill this many threads' shares of the cache. */
enum { CONSTANT_SHARES = 2 };

/* The last slice ends with the batch, so it repeats samples: at most one in this many. */
enum { SAMPLES_PER_REPEAT = 32 };

static bool has_batch(const edge *e, int64_t batch) {
    const tensor *t = &e->tensor;
    return t->type != TARN_STRING && t->shape.rank > 1 && t->shape.dims[0] == batch &&
           tensor_count(t);
}

/* The length of axis 0, if the node treats each sample along it on its own; else 0. */
static int64_t independent_samples(const node *n) {
    int64_t batch = n->out[0] && n->out[0]->tensor.shape.rank ? n->out[0]->tensor.shape.dims[0] : 0;
    if (batch < 2 || !n->op->take_samples)
        return 0;
    for (int i = 0; i < n->inputs; i++) {
        if (edge_varies(n->in[i]) && !has_batch(n->in[i], batch))
            return 0;
    }
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i] && !has_batch(n->out[i], batch))
            return 0;
    }
    return n->op->take_samples(n, batch, batch) ? batch : 0;
}

/* The bytes that a node reads and writes: of one sample, and of constants. */
typedef struct traffic {
    double sample, constants;
} traffic;

static traffic traffic_of(const node *n, int64_t batch) {
    traffic t = {0};
    for (int i = 0; i < n->inputs + n->outputs && !node_has_engine(n, "reshape"); i++) {
        const edge *e = i < n->inputs ? n->in[i] : n->out[i - n->inputs];
        if (edge_is_constant(e))
            t.constants += (double)tensor_bytes(&e->tensor);
        else if (e)
            t.sample += (double)tensor_bytes(&e->tensor) / (double)batch;
    }
    return t;
}

static int64_t samples_per_slice(int64_t batch, double sample_bytes, const cpu_description *cpu) {
    double fitting =
        (double)cpu_cache_share(cpu) / SLICE_DIVISOR * parallel_threads() / sample_bytes;
    if (2 * fitting > (double)batch)
        return batch;
    int64_t samples = max_i64((int64_t)fitting, 1);
    while (samples > 1 && (round_up(batch, samples) - batch) * SAMPLES_PER_REPEAT > batch)
        samples--;
    bool far_too_small = 4 * (double)samples < fitting;
    return far_too_small ? batch : samples;
}

size_t find_batch_section(const graph *g, size_t first, const cpu_description *cpu,
                          batch_section *best) {
    int64_t batch = independent_samples(graph_node(g, first));
    *best = (batch_section){first, first, batch, batch};
    if (!batch)
        return first + 1;
    size_t end = first;
    double gain = 0, best_gain = 0, largest_sample = 0, constants = 0;
    for (; end < g->nodes.count && gain >= 0; end++) {
        const node *n = graph_node(g, end);
        if (independent_samples(n) != batch)
            break;
        traffic t = traffic_of(n, batch);
        constants += t.constants;
        if (constants > CONSTANT_SHARES * (double)cpu_cache_share(cpu) && end > first)
            break;
        gain += t.sample - t.constants;
        largest_sample = t.sample > largest_sample ? t.sample : largest_sample;
        if (gain > best_gain && end > first) {
            best_gain = gain;
            best->end = end + 1;
            best->samples = samples_per_slice(batch, largest_sample, cpu);
        }
    }
    return end;
}
