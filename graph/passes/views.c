#include "graph/ops/axis.h"
#include "graph/ops/math/matmul.h"
#include "graph/ops/movement/view.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "graph/stack.h"

/* Bounds the work for each operand. */
enum { LONGEST_CHAIN = 8 };

/* Reads a MatMul's operand from before its Transpose, if rows or columns are contiguous there. */
static bool take_transpose(node *n, int k) {
    const node *transpose = made_by(n->in[k], "Transpose");
    const view *v = transpose ? transpose->params : NULL;
    if (!v || v->rank < 2)
        return false;
    matmul_params *p = n->params;
    int64_t source[MAX_RANK] = {0};
    tensor_strides(&transpose->in[0]->tensor, source);
    matrix_strides s = {.row = source[v->axes[v->rank - 2].source],
                        .column = source[v->axes[v->rank - 1].source]};
    if (s.row != 1 && s.column != 1)
        return false;
    for (int a = 0; a < v->rank - 2; a++)
        s.batch[p->batch.rank - (v->rank - 2) + a] =
            v->axes[a].length == 1 ? 0 : source[v->axes[a].source];
    *(k ? &p->b : &p->a) = s;
    n->in[k] = transpose->in[0];
    return true;
}

/* `e` as a view of its producer's input 0, which may be made in `room`; else NULL. */
static const view *as_view(const edge *e, view *room) {
    const node *n = e->producer;
    if (node_has_engine(n, "view"))
        return n->params;
    if (!node_is(n, "Split") && !(node_is(n, "Gather") && is_scalar(n->in[1])))
        return NULL;
    const shape *whole = &n->in[0]->tensor.shape;
    int axis = (int)((const axis_params *)n->params)->axis;
    int64_t start = 0, length = 1;
    if (node_is(n, "Gather")) {
        start = tensor_integer(&n->in[1]->tensor, 0);
        start += start < 0 ? whole->dims[axis] : 0;
    } else {
        length = e->tensor.shape.dims[axis];
        for (edge *const *part = n->out; *part != e; part++) {
            if (!*part)
                return NULL;
            start += (*part)->tensor.shape.dims[axis];
        }
    }
    if (start < 0 || start >= whole->dims[axis])
        return NULL;
    view_of_range(whole, axis, start, length, room);
    return room;
}

static bool has_dense_rows(const matrix_stack *s) {
    return s->columns.stride == 1 || s->columns.length == 1;
}

/* Goes back to the earliest tensor in which the rows are contiguous. */
static bool read_through(edge **operand, matrix_stack *s) {
    matrix_stack earlier = *s;
    edge *e = *operand, *first = e;
    for (int step = 0; step < LONGEST_CHAIN && e->producer && tensor_count(&e->tensor); step++) {
        const node *n = e->producer;
        if (!node_has_engine(n, "reshape")) {
            view room;
            const view *v = as_view(e, &room);
            if (!v)
                break;
            int64_t offset;
            walk w = view_walk(v, &n->in[0]->tensor, &e->tensor, &offset);
            if (!stack_compose(&earlier, &w, 1, offset))
                break;
        }
        e = n->in[0];
        if (has_dense_rows(&earlier)) {
            *operand = e;
            *s = earlier;
        }
    }
    return *operand != first;
}

/* Gives `n` the result of the Transpose that follows it, perhaps after a Reshape. */
static bool write_through(node *n, matrix_stack *s) {
    node *next = edge_only_reader(n->out[0]);
    if (node_has_engine(next, "reshape") && next->in[0] == n->out[0])
        next = edge_only_reader(next->out[0]);
    if (!node_is(next, "Transpose") || !tensor_count(&n->out[0]->tensor))
        return false;
    const view *v = next->params;
    int64_t strides[MAX_RANK] = {0};
    tensor_strides(&next->out[0]->tensor, strides);
    walk back = {v->rank};
    for (int a = 0; a < v->rank; a++) {
        back.dims[v->axes[a].source] = v->axes[a].length;
        back.strides[1][v->axes[a].source] = strides[a];
    }
    tensor_strides(&next->in[0]->tensor, back.strides[0]);
    walk_simplify(&back);
    matrix_stack moved = *s;
    if (!stack_compose(&moved, &back, 1, 0) || !has_dense_rows(&moved))
        return false;
    *s = moved;
    n->out[0] = next->out[0];
    n->out[0]->producer = n;
    next->op = NULL;
    return true;
}

static bool see_through(node *n) {
    bool changed = false;
    if (node_is(n, "MatMul") && n->out[0]->tensor.type == TARN_FLOAT32) {
        changed |= take_transpose(n, 0);
        changed |= take_transpose(n, 1);
    }
    for (int i = STACK_OF_OUTPUT; n->op && n->op->stack_of && i < n->inputs; i++) {
        matrix_stack *s = n->op->stack_of(n->params, i);
        if (s && (i == STACK_OF_OUTPUT ? n->out[0] : n->in[i]))
            changed |= i == STACK_OF_OUTPUT ? write_through(n, s) : read_through(&n->in[i], s);
    }
    return changed;
}

tarn_status *see_through_views(graph *g) {
    bool changed = false;
    for (size_t i = 0; i < g->nodes.count; i++)
        changed |= see_through(graph_node(g, i));
    if (changed)
        graph_tidy(g);
    return NULL;
}
