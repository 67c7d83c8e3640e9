/* Which nodes run on the GPU. It takes all that it can, except islands: connected nodes that border
 * on the CPU's and do too little work to repay a round trip. */
#include "runtime/device.h"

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
    return node_has_engine(n, "Conv") || node_has_engine(n, "matmul") || node_has_engine(n, "pool");
}

static tarn_status *offer(device_choice *d, cuda_lane *lane, const node *n, region *memory,
                          assignment *a) {
    step *s;
    NEW(memory, s, 1);
    TRY(node_call(n, memory, &s->call));
    if (call_writes_nothing(&s->call) || node_has_engine(n, "reshape"))
        return NULL;
    tarn_status *status = cuda_prepare(lane, memory, s);
    if (tarn_status_code(status) != TARN_UNSUPPORTED) {
        a->on_gpu = s;
        return status;
    }
    a->reason = region_printf(memory, "%s", tarn_status_message(status));
    tarn_status_free(status);
    return a->reason ? device_fall_back(d, n, a->reason) : out_of_memory();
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

tarn_status *assign_devices(device_choice *d, cuda_lane *lane, const graph *g, region *scratch,
                            assignment **result) {
    assignment *assigned;
    island *islands;
    NEW(scratch, assigned, g->nodes.count);
    NEW(scratch, islands, g->nodes.count);
    for (size_t at = 0; at < g->nodes.count; at++) {
        const node *n = graph_node(g, at);
        TRY(node_error(n, offer(d, lane, n, g->memory, &assigned[at])));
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
