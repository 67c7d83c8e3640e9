#include "backends/cpu/passes/batches.h"

#include "backends/cpu/passes/samples.h"
#include "base/map.h"

/* What one node should touch of a slice, for each thread. The fuzzers' tiny tensors lower it. */
#ifndef SLICE_BYTES
#define SLICE_BYTES (2 << 20)
#endif

/* What a section reads again for each slice should stay in the last-level cache. */
enum { SECTION_CONSTANT_BYTES = 4 << 20 };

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

/* The last slice ends with the batch, so it repeats samples unless the size divides the batch. */
static int64_t slice_size(int64_t batch, double peak_bytes, int threads) {
    double fitting = (double)SLICE_BYTES * threads / peak_bytes;
    if (2 * fitting > (double)batch)
        return batch;
    int64_t samples = max_i64((int64_t)fitting, 1);
    while (samples > 1 && (round_up(batch, samples) - batch) * 32 > batch)
        samples--;
    return 4 * (double)samples < fitting ? batch : samples;
}

/* Of the nodes from `first` on that share a batch, the run that gains most. Each slice reads the
 * constants again, but keeps its activations near. Returns where to look next. */
static size_t find_section(const graph *g, size_t first, int threads, batch_section *best) {
    int64_t batch = node_batch(graph_node(g, first));
    *best = (batch_section){first, first, batch, batch};
    if (!batch)
        return first + 1;
    size_t end = first;
    double gain = 0, best_gain = 0, peak = 0, constants = 0;
    for (; end < g->nodes.count && gain >= 0 && node_batch(graph_node(g, end)) == batch; end++) {
        traffic t = traffic_of(graph_node(g, end), batch);
        if ((constants += t.constants) > SECTION_CONSTANT_BYTES && end > first)
            break;
        gain += t.sample - t.constants;
        peak = t.sample > peak ? t.sample : peak;
        if (gain > best_gain && end > first) {
            best_gain = gain;
            best->end = end + 1;
            best->samples = slice_size(batch, peak, threads);
        }
    }
    return end;
}

typedef struct slicer {
    graph *graph;
    region *scratch;
    batch_section *section;
    map crossings; /* by the whole edge's id */
    list produced; /* of crossing */
} slicer;

/* A constant gets an edge of its own too, so that no copy of it is shared with other nodes. */
static tarn_status *slice_edge(slicer *s, list *if_new, edge **e) {
    edge *whole = *e;
    crossing *c = map_get(&s->crossings, &whole->id, sizeof whole->id);
    if (!c) {
        NEW(s->scratch, c, 1);
        c->whole = whole;
        TRY(graph_add_edge(s->graph, whole->name, &c->slice));
        c->slice->tensor = whole->tensor;
        TRY(map_put(s->scratch, &s->crossings, &whole->id, sizeof whole->id, c));
        if (!edge_is_constant(whole)) {
            c->slice->tensor.shape.dims[0] = s->section->samples;
            TRY(list_append(s->scratch, if_new, c));
        }
    }
    *e = c->slice;
    return NULL;
}

static tarn_status *slice_section(slicer *s) {
    batch_section *section = s->section;
    for (size_t position = section->first; position < section->end; position++) {
        node *n = graph_node(s->graph, position);
        node_set_batch(n, section->samples);
        for (int i = 0; i < n->inputs; i++) {
            if (!n->in[i])
                continue;
            TRY(slice_edge(s, &section->entering, &n->in[i]));
            n->in[i]->uses++;
        }
        for (int i = 0; i < n->outputs; i++) {
            if (n->out[i])
                TRY(slice_edge(s, &s->produced, &n->out[i]));
        }
    }
    for (size_t i = 0; i < s->produced.count; i++) {
        crossing *c = s->produced.items[i];
        if (c->whole->uses > c->slice->uses)
            TRY(list_append(s->scratch, &section->leaving, c));
    }
    return NULL;
}

tarn_status *slice_batches(graph *g, int threads, region *scratch, list *sections) {
    for (size_t position = 0; position < g->nodes.count;) {
        batch_section found, *section;
        position = find_section(g, position, threads, &found);
        if (found.samples == found.batch)
            continue;
        NEW(scratch, section, 1);
        *section = found;
        TRY(slice_section(&(slicer){g, scratch, section}));
        TRY(list_append(scratch, sections, section));
    }
    return NULL;
}
