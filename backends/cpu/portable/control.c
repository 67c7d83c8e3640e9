/* If, Loop, Scan and SequenceMap. */
#include "graph/ops/control/control.h"

#include "backends/cpu/support/value_parts.h"

static tarn_status *evaluate_if(evaluation *e) {
    int64_t condition = 0;
    TRY(read_single(e->in[0], "the condition", TYPE(BOOL), &condition));
    return e->run_subgraph(e, condition ? THEN_BRANCH : ELSE_BRANCH, NULL, e->out);
}

/* A body that runs again and again. */
typedef struct repetition {
    evaluation *e;
    const body_params *params;
    tarn_value **in;   /* the body's */
    tarn_value **out;  /* the body's */
    int extra_outputs; /* of the body, before those that match the node's */
    int first_carried; /* among the body's inputs */
    list **collected;
} repetition;

static tarn_status *start_repetition(repetition *r, int inputs) {
    region *memory = r->e->memory;
    list *in, *out;
    TRY(value_list(memory, (size_t)inputs, &in));
    TRY(value_list(memory, (size_t)(r->extra_outputs + r->e->node->outputs), &out));
    r->in = values_of(in);
    r->out = values_of(out);
    NEW(memory, r->collected, (size_t)r->params->collected);
    for (int i = 0; i < r->params->collected; i++)
        TRY(value_list(memory, 0, &r->collected[i]));
    return NULL;
}

static void move_value(tarn_value **from, tarn_value **to) {
    value_replace(to, *from);
    *from = NULL;
}

/* Runs the body, feeds back what it carries, and keeps what it collects as item `position`. */
static tarn_status *take_turn(repetition *r, int64_t position) {
    TRY(status_prefix(r->e->run_subgraph(r->e, 0, r->in, r->out), "iteration %" PRId64, position));
    tarn_value **result = r->out + r->extra_outputs;
    for (int i = 0; i < r->params->carried; i++)
        move_value(result++, &r->in[r->first_carried + i]);
    for (int i = 0; i < r->params->collected; i++) {
        TRY(expect_kind(*result, "a collected output", TARN_TENSOR));
        TRY(value_list_grow(r->collected[i], (size_t)position + 1));
        move_value(result++, &values_of(r->collected[i])[position]);
    }
    return NULL;
}

static tarn_status *stack_collected(repetition *r, int index, scan_axis along) {
    tarn_value **items = values_of(r->collected[index]);
    size_t count = r->collected[index]->count;
    int output = r->params->carried + index;
    if (!r->e->node->out[output])
        return NULL;
    for (size_t i = 0; along.reversed && i < count / 2; i++) {
        tarn_value *early = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = early;
    }
    return status_prefix(
        value_join(items, count, along.axis, true, &r->params->items[index], &r->e->out[output]),
        "output %d", output);
}

/* The body's condition ends the loop even if the node has none. The specification ignores it then,
 * but ONNX's reference and ONNX Runtime do not, and exporters rely on them. */
static tarn_status *evaluate_loop(evaluation *e) {
    const body_params *p = e->node->params;
    int inputs = e->node->inputs - e->node->captures;
    int64_t trips = INT64_MAX, again = true;
    TRY(read_single(inputs > 0 ? e->in[0] : NULL, "the trip count", TYPE(INT64), &trips));
    TRY(read_single(inputs > 1 ? e->in[1] : NULL, "the condition", TYPE(BOOL), &again));
    repetition r = {e, p, .extra_outputs = 1, .first_carried = LOOP_CARRIED};
    TRY(start_repetition(&r, LOOP_CARRIED + p->carried));
    if (inputs > 1 && e->in[1])
        r.in[1] = value_retain(e->in[1]);
    else
        TRY(value_new_scalar(TARN_BOOL, true, &r.in[1]));
    for (int i = LOOP_CARRIED; i < inputs; i++)
        r.in[i] = value_retain(e->in[i]);

    for (int64_t turn = 0; turn < trips && again; turn++) {
        value_replace(&r.in[0], NULL);
        TRY(value_new_scalar(TARN_INT64, turn, &r.in[0]));
        TRY(take_turn(&r, turn));
        move_value(&r.out[0], &r.in[1]);
        TRY(read_single(r.in[1], "the body's condition", TYPE(BOOL), &again));
    }
    for (int i = 0; i < p->carried; i++)
        move_value(&r.in[LOOP_CARRIED + i], &e->out[i]);
    for (int i = 0; i < p->collected; i++)
        TRY(stack_collected(&r, i, (scan_axis){0}));
    return NULL;
}

/* Checks that each input has the axis that it is cut along, and that those are equally long. */
static tarn_status *common_length(tarn_value *const *in, int count, const scan_axis *along,
                                  int64_t fixed_axis, int64_t *length) {
    for (int i = 0; i < count; i++) {
        int64_t axis = along ? along[i].axis : fixed_axis;
        TRY(expect_kind(in[i], "a scanned input", TARN_TENSOR));
        TRY(resolve_axis(&axis, in[i]->tensor.shape.rank));
        int64_t own = in[i]->tensor.shape.dims[axis];
        REQUIRE(i == 0 || own == *length, "the inputs have lengths %" PRId64 " and %" PRId64,
                *length, own);
        *length = own;
    }
    return NULL;
}

/* Takes `turns` turns from the states and sequences in `in`. Collects from `first_position` on. */
static tarn_status *scan(repetition *r, const scan_params *p, tarn_value *const *in, int64_t turns,
                         int64_t first_position) {
    int carried = p->body.carried;
    for (int i = 0; i < carried; i++)
        value_replace(&r->in[i], value_retain(in[i]));
    for (int64_t turn = 0; turn < turns; turn++) {
        for (int i = 0; i < p->scanned; i++) {
            const tensor *t = &in[carried + i]->tensor;
            int axis = (int)p->inputs[i].axis + (p->inputs[i].axis < 0 ? t->shape.rank : 0);
            value_replace(&r->in[carried + i], NULL);
            TRY(value_slice(t, axis, p->inputs[i].reversed ? turns - 1 - turn : turn, 1, true,
                            &r->in[carried + i]));
        }
        TRY(take_turn(r, first_position + turn));
    }
    return NULL;
}

/* Splits the first axis of a value that nothing shares yet. */
static tarn_status *split_batch_axis(tarn_value *v, int64_t batch, int64_t length) {
    shape *s = &v->tensor.shape;
    TRY(check_rank(s->rank + 1));
    memmove(s->dims + 1, s->dims, (size_t)s->rank++ * sizeof *s->dims);
    s->dims[0] = batch;
    s->dims[1] = length;
    return shape_check(s);
}

/* Each member of the batch is scanned alone. Those that end early have their outputs padded. */
static tarn_status *scan_batch(repetition *r, const scan_params *p) {
    evaluation *e = r->e;
    tensor lengths;
    tarn_value *const *in = e->in + 1;
    int carried = p->body.carried, inputs = carried + p->scanned;
    int64_t batch = 0, longest = 0;
    TRY(common_length(in, inputs, NULL, 0, &batch));
    TRY(common_length(in + carried, p->scanned, NULL, 1, &longest));
    TRY(tensor_input(e, 0, "sequence_lens", TYPE(INT64), &lengths));
    TRY(expect_vector(&lengths, "sequence_lens", batch));
    list *member, *states;
    TRY(value_list(e->memory, (size_t)inputs, &member));
    TRY(value_list(e->memory, (size_t)carried * (size_t)batch, &states));
    /* Empty sequences may have any batch size, and only a turn checks the time limit. */
    bool has_work = longest || carried || tensor_present(&lengths);
    for (int64_t b = 0; has_work && b < batch; b++) {
        int64_t turns = tensor_present(&lengths) ? tensor_integer(&lengths, b) : longest;
        REQUIRE(turns >= 0 && turns <= longest,
                "a sequence length is %" PRId64 "; expected 0 to %" PRId64, turns, longest);
        for (int i = 0; i < inputs; i++) {
            value_replace(&values_of(member)[i], NULL);
            TRY(value_slice(&in[i]->tensor, 0, b, 1, true, &values_of(member)[i]));
        }
        TRY(scan(r, p, values_of(member), turns, b * longest));
        for (int i = 0; i < carried; i++)
            move_value(&r->in[i], &values_of(states)[i * batch + b]);
    }
    for (int i = 0; i < carried; i++) {
        if (batch)
            TRY(value_join(values_of(states) + i * batch, (size_t)batch, 0, true, &(tensor){0},
                           &e->out[i]));
        else
            e->out[i] = value_retain(in[i]);
    }
    for (int i = 0; i < p->body.collected; i++) {
        TRY(value_list_grow(r->collected[i], (size_t)(batch * longest)));
        TRY(stack_collected(r, i, p->outputs[i]));
        if (e->out[carried + i])
            TRY(split_batch_axis(e->out[carried + i], batch, longest));
    }
    return NULL;
}

static tarn_status *evaluate_scan(evaluation *e) {
    const scan_params *p = e->node->params;
    repetition r = {e, &p->body};
    TRY(start_repetition(&r, p->body.carried + p->scanned));
    if (p->batched)
        return scan_batch(&r, p);
    int64_t turns = 0;
    TRY(common_length(e->in + p->body.carried, p->scanned, p->inputs, 0, &turns));
    TRY(scan(&r, p, e->in, turns, 0));
    for (int i = 0; i < p->body.carried; i++)
        move_value(&r.in[i], &e->out[i]);
    for (int i = 0; i < p->body.collected; i++)
        TRY(stack_collected(&r, i, p->outputs[i]));
    return NULL;
}

static tarn_status *evaluate_sequence_map(evaluation *e) {
    const body_params *p = e->node->params;
    int inputs = e->node->inputs - e->node->captures;
    TRY(expect_kind(e->in[0], "the input", TARN_SEQUENCE));
    size_t count = e->in[0]->item_count;
    for (int i = 1; i < inputs; i++)
        REQUIRE(e->in[i]->kind != TARN_SEQUENCE || e->in[i]->item_count == count,
                "the sequences have lengths %zu and %zu", count, e->in[i]->item_count);
    repetition r = {e, p};
    TRY(start_repetition(&r, inputs));
    for (size_t turn = 0; turn < count; turn++) {
        for (int i = 0; i < inputs; i++) {
            tarn_value *v = e->in[i];
            value_replace(&r.in[i], value_retain(v->kind == TARN_SEQUENCE ? v->items[turn] : v));
        }
        TRY(take_turn(&r, (int64_t)turn));
    }
    for (int i = 0; i < p->collected; i++) {
        tarn_value **items = values_of(r.collected[i]);
        tarn_dtype type = count ? items[0]->tensor.type : p->items[i].type;
        REQUIRE(type, "output %d: there are no items, and no declared type for them", i);
        TRY(value_new_sequence(type, items, count, &e->out[i]));
    }
    return NULL;
}

const kernel portable_control_kernels[] = {
    {"If", .evaluate = evaluate_if},
    {"Loop", .evaluate = evaluate_loop},
    {"Scan", .evaluate = evaluate_scan},
    {"SequenceMap", .evaluate = evaluate_sequence_map},
    {0},
};
