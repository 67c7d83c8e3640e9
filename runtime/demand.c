#include "runtime/demand.h"

static void trace_segment(demand *d, const segment *s) {
    for (size_t i = 0; i < s->outputs.count; i++) {
        int id = ((const edge *)s->outputs.items[i])->id;
        d->handed_on[id] = d->read[id];
    }
    for (size_t position = s->end_node; position-- > s->first_node;) {
        const node *n = graph_node(s->program->graph, position);
        bool runs = false;
        for (int i = 0; i < n->outputs; i++)
            runs |= n->out[i] && d->read[n->out[i]->id];
        for (int i = 0; runs && i < n->inputs; i++) {
            if (n->in[i])
                d->read[n->in[i]->id] = true;
        }
        d->nodes[position] = runs;
    }
}

tarn_status *demand_update(demand *d, region *r, const program *p, const bool *wanted) {
    const graph *g = p->graph;
    if (d->outputs && !memcmp(d->outputs, wanted, g->outputs.count))
        return NULL;
    if (!d->outputs) {
        NEW(r, d->nodes, g->nodes.count);
        NEW(r, d->read, (size_t)g->edge_count);
        NEW(r, d->handed_on, (size_t)g->edge_count);
        NEW(r, d->outputs, g->outputs.count);
    }
    memcpy(d->outputs, wanted, g->outputs.count);
    memset(d->read, 0, (size_t)g->edge_count);
    for (size_t i = 0; i < g->outputs.count; i++)
        d->read[((const edge *)g->outputs.items[i])->id] |= wanted[i];
    for (size_t i = p->segments.count; i-- > 0;)
        trace_segment(d, p->segments.items[i]);
    return NULL;
}

bool demand_has_segment(const demand *d, const segment *s) {
    for (size_t i = 0; d && i < s->outputs.count; i++) {
        if (demand_has_output(d, s, i))
            return true;
    }
    return !d;
}
