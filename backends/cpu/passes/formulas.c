#include "backends/cpu/passes/passes.h"
#include "backends/cpu/support/formula.h"
#include "graph/passes/patterns.h"

/* Enough for any usual chain, and few enough that its blocks stay in cache. */
enum { MOST_TERMS = 24, MOST_INPUTS = 16 };

static tarn_status *infer_formula(call *c) {
    const formula *f = c->params;
    c->out[0].type = f->terms[f->count - 1].type;
    for (int i = 1; i < c->inputs; i++)
        TRY(shape_broadcast(&c->out[0].shape, &c->in[i].shape, &c->out[0].shape));
    return NULL;
}

static const op_def formula_op = {"Formula", .infer = infer_formula, .params_size = sizeof(formula),
                                  .engine = "formula", .take_samples = samples_that_broadcast};

/* Nodes, the last first, of which only that one's result is used elsewhere. */
typedef struct group {
    node *nodes[MOST_TERMS];
    term_kind kinds[MOST_TERMS];
    int count;
    edge *inputs[MOST_INPUTS];
    int input_count;
} group;

static int operand_count(const node *n) {
    return node_has_engine(n, "cast") ? 1 : n->inputs;
}

static tarn_status *find_kind(const node *n, region *scratch, term_kind *kind) {
    call c;
    TRY(node_call(n, scratch, &c));
    *kind = n->outputs == 1 && n->out[0] && !call_writes_nothing(&c) ? term_kind_of(&c) : TERM_NONE;
    /* An old operator's axis may line its inputs up otherwise at other sizes. */
    if (*kind == TERM_BINARY && ((const broadcast_params *)n->params)->has_axis)
        *kind = TERM_NONE;
    /* A bound of one element may have any rank. */
    for (int i = 1; *kind == TERM_CLIP && i < c.inputs; i++) {
        if (c.in[i].shape.rank > c.in[0].shape.rank)
            *kind = TERM_NONE;
    }
    return NULL;
}

static int input_index(const group *g, const edge *e) {
    for (int i = 0; i < g->input_count; i++) {
        if (g->inputs[i] == e)
            return i;
    }
    return -1;
}

static bool join(group *g, node *n, term_kind kind) {
    if (!kind || g->count == MOST_TERMS || g->input_count + n->inputs > MOST_INPUTS)
        return false;
    int own = input_index(g, n->out[0]);
    if (own >= 0)
        g->inputs[own] = g->inputs[--g->input_count];
    g->nodes[g->count] = n;
    g->kinds[g->count++] = kind;
    for (int i = 0; i < operand_count(n); i++) {
        if (n->in[i] && input_index(g, n->in[i]) < 0)
            g->inputs[g->input_count++] = n->in[i];
    }
    return true;
}

/* A smaller result stays apart, or it would be computed again for each element that repeats it. */
static bool only_serves(const group *g, const edge *e) {
    int uses = 0;
    for (int k = 0; k < g->count; k++) {
        for (int i = 0; i < operand_count(g->nodes[k]); i++)
            uses += g->nodes[k]->in[i] == e;
    }
    return uses == e->uses &&
           tensor_count(&e->tensor) == tensor_count(&g->nodes[0]->out[0]->tensor);
}

/* Takes the latest producers first, so that a node's readers have all had their turn before it. */
static tarn_status *grow(group *g, region *scratch) {
    for (size_t before = g->nodes[0]->position;;) {
        node *latest = NULL;
        for (int i = 0; i < g->input_count; i++) {
            node *n = g->inputs[i]->producer;
            if (n && n->position < before && (!latest || n->position > latest->position))
                latest = n;
        }
        if (!latest)
            return NULL;
        before = latest->position;
        term_kind kind;
        TRY(find_kind(latest, scratch, &kind));
        if (kind && only_serves(g, latest->out[0]))
            join(g, latest, kind);
    }
}

static int operand_of(const group *g, const edge *e) {
    for (int k = 0; e && k < g->count; k++) {
        if (g->nodes[k]->out[0] == e)
            return ~(g->count - 1 - k);
    }
    return e ? input_index(g, e) : NO_OPERAND;
}

static tarn_status *replace(graph *whole, const group *g) {
    formula *f;
    NEW(whole->memory, f, 1);
    NEW(whole->memory, f->terms, (size_t)g->count);
    const char *label = NULL;
    for (int k = g->count - 1; k >= 0; k--) {
        const node *n = g->nodes[k];
        term *t = &f->terms[f->count++];
        *t = (term){g->kinds[k], n->params, n->out[0]->tensor.type, operand_count(n)};
        NEW(whole->memory, t->operands, (size_t)t->count);
        for (int i = 0; i < t->count; i++)
            t->operands[i] = operand_of(g, n->in[i]);
        label = label ? region_printf(whole->memory, "%s+%s", label, n->label) : n->label;
        if (!label)
            return out_of_memory();
    }
    for (int k = 1; k < g->count; k++)
        g->nodes[k]->op = NULL;
    TRY(become(whole, g->nodes[0], &formula_op, f, g->inputs, g->input_count));
    g->nodes[0]->label = label;
    return NULL;
}

tarn_status *fuse_formulas(graph *whole, region *scratch) {
    for (size_t i = whole->nodes.count; i--;) {
        node *n = graph_node(whole, i);
        group g = {0};
        term_kind kind = TERM_NONE;
        if (n->op)
            TRY(find_kind(n, scratch, &kind));
        if (!join(&g, n, kind))
            continue;
        TRY(grow(&g, scratch));
        if (g.count > 1)
            TRY(replace(whole, &g));
    }
    graph_tidy(whole);
    return NULL;
}
