/* Einsum as a chain of batched matrix products, from left to right. An operand is copied only when
 * its labels cannot be read as a matrix where they lie. */
#include "graph/ops/math/einsum.h"

#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

enum { IN_SCRATCH = -1, IN_OUTPUT = -2, ALL_ONES = -3 };

/* Where data is: an input by its index, or one of the above. */
typedef struct place {
    int source;
    tarn_dtype type;
    size_t offset;
} place;

/* Labels of length 1, broadcast ones included, are left out and have stride 0. */
typedef struct operand {
    place place;
    label_set labels;
    int64_t strides[EINSUM_LABELS];
} operand;

/* c = a b for each position of `walk`; or, if it is no product, c = a along `walk`. */
typedef struct action {
    bool is_product;
    place a, b, c;
    walk walk;
    gemm gemm;
} action;

typedef struct chain {
    prepare_context *context;
    step *step;
    const int64_t *lengths;
    list actions;
} chain;

static void *address_of(const step *s, place p) {
    static const double one = 1;
    return p.source == ALL_ONES     ? (void *)&one
           : p.source == IN_SCRATCH ? scratch_at(s, p.offset)
           : p.source == IN_OUTPUT  ? s->call.out[0].data
                                    : s->call.in[p.source].data;
}

static void shift_matrix(gemm_matrix *m, int64_t elements) {
    m->data = (char *)m->data + elements * (int64_t)tarn_dtype_size(m->type);
}

static void multiply_batches(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const action *a = context;
    for (cursor c = cursor_start(&a->walk, begin, end); c.length; cursor_next(&a->walk, &c)) {
        for (int64_t i = 0; i < c.length; i++) {
            gemm g = a->gemm;
            shift_matrix(&g.c, c.offset[0] + i * walk_step(&a->walk, 0));
            shift_matrix(&g.a, c.offset[1] + i * walk_step(&a->walk, 1));
            shift_matrix(&g.b, c.offset[2] + i * walk_step(&a->walk, 2));
            gemm_run(&g);
        }
    }
}

static tarn_status *run_einsum(step *s) {
    const chain *ch = s->state;
    for (size_t i = 0; i < ch->actions.count; i++) {
        action *a = ch->actions.items[i];
        gemm *g = &a->gemm;
        g->a.data = address_of(s, a->a);
        g->c.data = address_of(s, a->c);
        if (!a->is_product) {
            copy_strided(&a->walk, tarn_dtype_size(a->c.type), g->c.data, g->a.data);
            continue;
        }
        g->b.data = address_of(s, a->b);
        int64_t batches = walk_count(&a->walk);
        /* With few products, the threads are better spent inside each. */
        if (batches < parallel_threads())
            multiply_batches(a, 0, batches, 0);
        else
            parallel_for(batches, g->rows * g->columns * min_i64(g->depth, 1024), multiply_batches,
                         a);
    }
    return NULL;
}

static tarn_status *run_empty_sum(step *s) {
    memset(s->call.out[0].data, 0, tensor_bytes(&s->call.out[0]));
    return NULL;
}

static bool has_label(label_set set, int label) {
    return set >> label & 1;
}

static operand view_tensor(const tensor *t, const einsum_term *term, int source) {
    operand o = {{source, t->type}};
    int64_t strides[MAX_RANK];
    tensor_strides(t, strides);
    for (int a = 0; a < t->shape.rank; a++) {
        int label = einsum_label(term, t->shape.rank, a);
        if (t->shape.dims[a] > 1) {
            o.labels |= (label_set)1 << label;
            o.strides[label] += strides[a];
        }
    }
    return o;
}

/* Whether the labels, in their order, are equally spaced in `o`. */
static bool as_one_axis(const chain *ch, const operand *o, label_set labels, int64_t *length,
                        int64_t *stride) {
    bool even = true;
    *length = 1;
    *stride = 0;
    for (int label = EINSUM_LABELS - 1; label >= 0; label--) {
        if (!has_label(labels, label))
            continue;
        if (*length == 1)
            *stride = o->strides[label];
        even = even && o->strides[label] == *stride * *length;
        *length *= ch->lengths[label];
    }
    return even;
}

/* Dense scratch memory with the three groups of labels in this order. */
static tarn_status *new_operand(const chain *ch, tarn_dtype type, const label_set groups[3],
                                operand *o) {
    *o = (operand){{IN_SCRATCH, type}, groups[0] | groups[1] | groups[2]};
    bool overflow = false;
    int64_t count = 1;
    for (int g = 2; g >= 0; g--) {
        for (int label = EINSUM_LABELS - 1; label >= 0; label--) {
            if (has_label(groups[g], label)) {
                o->strides[label] = count;
                count = checked_mul(count, ch->lengths[label], &overflow);
            }
        }
    }
    return scratch_reserve(ch->step, overflow ? INT64_MAX : count, 1, tarn_dtype_size(type),
                           &o->place.offset);
}

/* Appends an action that walks `labels`. They are labels of one tensor, so the walk holds them. */
static tarn_status *add_action(chain *ch, const operand *c, const operand *a, const operand *b,
                               label_set labels, const gemm *product) {
    action *new;
    NEW(ch->context->memory, new, 1);
    *new = (action){product != NULL, a->place, b->place, c->place};
    if (product)
        new->gemm = *product;
    walk *w = &new->walk;
    for (int label = 0; label < EINSUM_LABELS; label++) {
        if (!has_label(labels, label))
            continue;
        w->strides[0][w->rank] = c->strides[label];
        w->strides[1][w->rank] = a->strides[label];
        w->strides[2][w->rank] = product ? b->strides[label] : 0;
        w->dims[w->rank++] = ch->lengths[label];
    }
    walk_simplify(w);
    return list_append(ch->context->memory, &ch->actions, new);
}

/* `groups` are the labels of the batch, the rows and the columns. */
static bool as_matrix(const chain *ch, const operand *o, const label_set groups[3], int64_t *rows,
                      int64_t *columns, gemm_matrix *m) {
    m->type = o->place.type;
    bool even = as_one_axis(ch, o, groups[1], rows, &m->row_stride);
    even &= as_one_axis(ch, o, groups[2], columns, &m->column_stride);
    return even && (m->row_stride <= 1 || m->column_stride <= 1);
}

static tarn_status *make_matrix(chain *ch, operand *o, const label_set groups[3], int64_t *rows,
                                int64_t *columns, gemm_matrix *m) {
    if (as_matrix(ch, o, groups, rows, columns, m))
        return NULL;
    if (__builtin_popcountll(o->labels) > WALK_RANK)
        return fail(TARN_LIMIT_EXCEEDED, "a partial product has more than %d axes", WALK_RANK);
    operand copy;
    TRY(new_operand(ch, o->place.type, groups, &copy));
    TRY(add_action(ch, &copy, o, o, o->labels, NULL));
    *o = copy;
    as_matrix(ch, o, groups, rows, columns, m);
    return NULL;
}

/* Replaces `a` by its product with `b`, summed over all labels but `kept`. The result goes straight
 * to `output`, if that is given and suits. */
static tarn_status *contract(chain *ch, operand *a, operand b, label_set kept,
                             const operand *output) {
    label_set batch = a->labels & b.labels & kept, summed = (a->labels | b.labels) & ~kept;
    label_set rows = a->labels & kept & ~batch, columns = b.labels & kept & ~batch;
    gemm g = {.kernels = gemm_kernels_for(ch->context)};
    TRY(make_matrix(ch, a, (label_set[]){batch, rows, summed}, &g.rows, &g.depth, &g.a));
    TRY(make_matrix(ch, &b, (label_set[]){batch, summed, columns}, &g.depth, &g.columns, &g.b));
    const label_set groups[] = {batch, rows, columns};
    operand c;
    if (output && as_matrix(ch, output, groups, &g.rows, &g.columns, &g.c) &&
        g.c.column_stride <= 1) {
        c = *output;
    } else {
        TRY(new_operand(ch, output ? output->place.type : gemm_work_type(a->place.type), groups,
                        &c));
        as_matrix(ch, &c, groups, &g.rows, &g.columns, &g.c);
    }
    TRY(add_action(ch, &c, a, &b, batch, &g));
    *a = c;
    return NULL;
}

/* Sums away the labels that are not `kept`, as a product with ones. */
static tarn_status *sum_alone(chain *ch, operand *o, label_set kept, const operand *output) {
    if (!(o->labels & ~kept))
        return NULL;
    return contract(ch, o, (operand){{ALL_ONES, TARN_FLOAT64}}, kept, output);
}

static tarn_status *prepare_einsum(prepare_context *context, step *s) {
    const call *c = &s->call;
    const einsum_params *p = c->params;
    s->run = step_has_empty_input(s) ? run_empty_sum : run_einsum;
    if (s->run == run_empty_sum)
        return NULL;
    chain *ch;
    NEW(context->memory, ch, 1);
    *ch = (chain){context, s, p->lengths};
    s->state = ch;
    operand output = view_tensor(&c->out[0], &p->output, IN_OUTPUT);
    label_set *needed_after;
    NEW(context->memory, needed_after, (size_t)c->inputs);
    needed_after[c->inputs - 1] = output.labels;
    for (int i = c->inputs - 1; i > 0; i--)
        needed_after[i - 1] = needed_after[i] | view_tensor(&c->in[i], &p->inputs[i], i).labels;
    operand result = view_tensor(&c->in[0], &p->inputs[0], 0);
    TRY(sum_alone(ch, &result, needed_after[0], c->inputs == 1 ? &output : NULL));
    for (int i = 1; i < c->inputs; i++) {
        operand next = view_tensor(&c->in[i], &p->inputs[i], i);
        TRY(sum_alone(ch, &next, needed_after[i] | result.labels, NULL));
        TRY(contract(ch, &result, next, needed_after[i], i + 1 == c->inputs ? &output : NULL));
    }
    if (result.place.source == IN_OUTPUT)
        return NULL;
    return add_action(ch, &output, &result, &result, output.labels, NULL);
}

const kernel portable_einsum_kernels[] = {{"Einsum", prepare_einsum}, {0}};
