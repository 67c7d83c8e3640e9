/* Which nodes run on the GPU. It takes all that it can, except islands: connected nodes that border
 * on the CPU's and do too little work to repay a round trip. */
#include "runtime/planner.h"

/* A node, in a disjoint-set forest. The flags of a root speak for its island. */
typedef struct island {
    struct island *parent;
    bool heavy;
    bool borders_cpu;
} island;

static island *root(island *i) {
    for (; i->parent; i = i->parent) {
        if (i->parent->parent)
            i->parent = i->parent->parent;
    }
    return i;
}

static void join(island *a, island *b) {
    a = root(a);
    b = root(b);
    if (a != b) {
        b->parent = a;
        a->heavy |= b->heavy;
        a->borders_cpu |= b->borders_cpu;
    }
}

static bool is_heavy(const node *n) {
    return node_has_engine(n, "Conv") || node_has_engine(n, "ConvTranspose") ||
           node_has_engine(n, "Attention") || node_has_engine(n, "matmul") ||
           node_has_engine(n, "pool");
}

/* `layouts` has, by edge id, the one that the GPU's steps so far make. */
static tarn_status *offer(const planner *pl, const node *n, layout *layouts, assignment *a) {
    region *memory = &pl->plan->memory;
    step *s;
    NEW(memory, s, 1);
    TRY(node_call(n, memory, &s->call));
    if (call_writes_nothing(&s->call) || node_has_engine(n, "reshape"))
        return NULL;
    for (int i = 0; i < n->inputs; i++)
        s->call.in[i].layout = n->in[i] ? layouts[n->in[i]->id] : LAYOUT_PLAIN;
    s->lane = pl->plan->lane;
    const prepare_context context = {memory, .no_winograd = pl->env->no_winograd};
    tarn_status *status = s->lane->driver->prepare(&context, s);
    if (tarn_status_code(status) != TARN_UNSUPPORTED) {
        a->on_gpu = s;
        for (int i = 0; i < n->outputs; i++) {
            if (n->out[i])
                layouts[n->out[i]->id] = s->call.out[i].layout;
        }
        return status;
    }

    a->reason = region_printf(memory, "%s", tarn_status_message(status));
    tarn_status_free(status);
    return a->reason ? device_fall_back(pl->env->device, n, a->reason) : out_of_memory();
}

static void find_islands(const graph *g, const assignment *assigned, island *islands) {
    for (size_t at = 0; at < g->nodes.count; at++) {
        const node *n = graph_node(g, at);
        islands[at].heavy = is_heavy(n);
        for (int i = 0; i < n->inputs; i++) {
            if (!n->in[i] || !n->in[i]->producer)
                continue;
            size_t from = n->in[i]->producer->position;
            if (assigned[at].reason || assigned[from].reason)
                root(&islands[assigned[at].reason ? from : at])->borders_cpu = true;
            else
                join(&islands[from], &islands[at]);
        }
    }
}

tarn_status *assign_devices(planner *pl, const graph *g, assignment **result) {
    assignment *assigned;
    island *islands;
    layout *layouts;
    NEW(&pl->scratch, assigned, g->nodes.count);
    NEW(&pl->scratch, islands, g->nodes.count);
    NEW(&pl->scratch, layouts, (size_t)g->edge_count);

    for (size_t at = 0; at < g->nodes.count; at++) {
        const node *n = graph_node(g, at);
        TRY(node_error(n, offer(pl, n, layouts, &assigned[at])));
    }
    find_islands(g, assigned, islands);
    for (size_t at = 0; at < g->nodes.count; at++) {
        const island *i = root(&islands[at]);
        if (assigned[at].on_gpu && i->borders_cpu && !i->heavy)
            assigned[at] = (assignment){.reason = "too little work to repay the transfers"};
    }
    *result = assigned;
    return NULL;
}
