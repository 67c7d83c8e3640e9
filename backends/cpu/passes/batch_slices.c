/* Gives the nodes of each batch section edges of their own, which hold one slice. */
#include "backends/cpu/passes/passes.h"
#include "base/map.h"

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
        n->op->take_samples(n, section->batch, section->samples);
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

tarn_status *slice_batches(graph *g, const cpu_description *cpu, region *scratch, list *sections) {
    for (size_t position = 0; position < g->nodes.count;) {
        batch_section found, *section;
        position = find_batch_section(g, position, cpu, &found);
        if (found.samples == found.batch)
            continue;
        NEW(scratch, section, 1);
        *section = found;
        TRY(slice_section(&(slicer){g, scratch, section}));
        TRY(list_append(scratch, sections, section));
    }
    return NULL;
}
