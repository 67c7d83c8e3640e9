/* Sequences and optionals. Containers share their tensors, which never change. */
#include "graph/ops/control/sequence.h"

#include "backends/cpu/support/value_parts.h"

static tarn_status *evaluate_empty(evaluation *e) {
    return value_new_container(TARN_SEQUENCE, *(tarn_dtype *)e->node->params, 0, &e->out[0]);
}

static tarn_status *evaluate_construct(evaluation *e) {
    return value_new_sequence(e->in[0]->tensor.type, e->in, (size_t)e->node->inputs, &e->out[0]);
}

static tarn_status *evaluate_length(evaluation *e) {
    TRY(expect_kind(e->in[0], "the input", TARN_SEQUENCE));
    return value_new_scalar(TARN_INT64, (int64_t)e->in[0]->item_count, &e->out[0]);
}

/* A place in input 0; by default the last, which with `may_append` is the one after its items. */
static tarn_status *read_position(const evaluation *e, int input, bool may_append, size_t *result) {
    TRY(expect_kind(e->in[0], "the input", TARN_SEQUENCE));
    int64_t count = (int64_t)e->in[0]->item_count, last = count - !may_append, position = last;
    TRY(read_single(e->in[input], "the position", TYPES_INDEX, &position));
    REQUIRE(position >= -count && position <= last,
            "position %" PRId64 " is out of range for a sequence of %" PRId64, position, count);
    *result = (size_t)(position < 0 ? position + count : position);
    return NULL;
}

static tarn_status *evaluate_at(evaluation *e) {
    size_t position;
    TRY(read_position(e, 1, false, &position));
    e->out[0] = value_retain(e->in[0]->items[position]);
    return NULL;
}

static tarn_status *evaluate_insert(evaluation *e) {
    const tarn_value *old = e->in[0];
    size_t position;
    TRY(read_position(e, 2, true, &position));
    TRY(expect_kind(e->in[1], "the item", TARN_TENSOR));
    /* An empty sequence from a file need not say what it would hold. */
    if (tensor_present(&old->tensor))
        TRY(expect_same_type(&e->in[1]->tensor, "the item", &old->tensor));
    if (position == old->item_count)
        return value_append(old, e->in[1], &e->out[0]);
    TRY(value_new_container(TARN_SEQUENCE, e->in[1]->tensor.type, old->item_count + 1, &e->out[0]));
    for (size_t i = 0; i <= old->item_count; i++)
        e->out[0]->items[i] =
            value_retain(i == position ? e->in[1] : old->items[i - (i > position)]);
    return NULL;
}

static tarn_status *evaluate_erase(evaluation *e) {
    const tarn_value *old = e->in[0];
    size_t position;
    TRY(read_position(e, 1, false, &position));
    TRY(value_new_container(TARN_SEQUENCE, old->tensor.type, old->item_count - 1, &e->out[0]));
    for (size_t i = 0; i + 1 < old->item_count; i++)
        e->out[0]->items[i] = value_retain(old->items[i + (i >= position)]);
    return NULL;
}

static tarn_status *evaluate_split(evaluation *e) {
    const sequence_axis_params *p = e->node->params;
    TRY(expect_kind(e->in[0], "the input", TARN_TENSOR));
    TRY(expect_kind(e->in[1], "split", TARN_TENSOR));
    const tensor *x = &e->in[0]->tensor, *split = e->in[1] ? &e->in[1]->tensor : &(tensor){0};
    TRY(expect_type(split, "split", TYPES_INDEX));
    TRY(expect_rank(split, "split", 0, 1));
    int64_t axis = p->axis, chunk = 1;
    TRY(resolve_axis(&axis, x->shape.rank));
    bool listed = split->shape.rank == 1;
    if (!listed)
        TRY(read_single(e->in[1], "split", TYPES_INDEX, &chunk));
    REQUIRE(chunk > 0, "split is %" PRId64 "; it must be positive", chunk);

    int64_t length = x->shape.dims[axis], left = length;
    int64_t count = listed ? tensor_count(split) : ceil_div(length, chunk);
    TRY(value_new_container(TARN_SEQUENCE, x->type, (size_t)count, &e->out[0]));
    int64_t done = 0;
    for (; done < count; done++) {
        int64_t size = listed ? tensor_integer(split, done) : min_i64(chunk, left);
        if (size < 0 || size > left)
            break;
        TRY(value_slice(x, (int)axis, length - left, size, p->items_lack_it,
                        &e->out[0]->items[done]));
        left -= size;
    }
    REQUIRE(done == count && !left, "split does not add up to the axis's length of %" PRId64,
            length);
    return NULL;
}

static tarn_status *evaluate_concat(evaluation *e) {
    const sequence_axis_params *p = e->node->params;
    const tarn_value *parts = e->in[0];
    TRY(expect_kind(parts, "the input", TARN_SEQUENCE));
    REQUIRE(parts->item_count, "the sequence is empty");
    return value_join(parts->items, parts->item_count, p->axis, p->items_lack_it, &(tensor){0},
                      &e->out[0]);
}

static tarn_status *evaluate_optional(evaluation *e) {
    tarn_value *item = e->in[0];
    if (!item)
        return value_new_container(TARN_OPTIONAL, *(tarn_dtype *)e->node->params, 0, &e->out[0]);
    REQUIRE(item->kind != TARN_OPTIONAL, "the input is already an optional");
    TRY(value_new_container(TARN_OPTIONAL, item->tensor.type, 1, &e->out[0]));
    e->out[0]->items[0] = value_retain(item);
    return NULL;
}

/* A tensor or a sequence counts as an optional that holds it. */
static tarn_value *element_of(tarn_value *v) {
    if (!v || v->kind != TARN_OPTIONAL)
        return v;
    return v->item_count ? v->items[0] : NULL;
}

static tarn_status *evaluate_has_element(evaluation *e) {
    return value_new_scalar(TARN_BOOL, element_of(e->in[0]) != NULL, &e->out[0]);
}

static tarn_status *evaluate_get_element(evaluation *e) {
    tarn_value *element = element_of(e->in[0]);
    REQUIRE(element, "the optional is empty");
    e->out[0] = value_retain(element);
    return NULL;
}

const kernel portable_sequence_kernels[] = {
    {"SequenceEmpty", .evaluate = evaluate_empty},
    {"SequenceConstruct", .evaluate = evaluate_construct},
    {"SequenceLength", .evaluate = evaluate_length},
    {"SequenceAt", .evaluate = evaluate_at},
    {"SequenceInsert", .evaluate = evaluate_insert},
    {"SequenceErase", .evaluate = evaluate_erase},
    {"SplitToSequence", .evaluate = evaluate_split},
    {"ConcatFromSequence", .evaluate = evaluate_concat},
    {"Optional", .evaluate = evaluate_optional},
    {"OptionalHasElement", .evaluate = evaluate_has_element},
    {"OptionalGetElement", .evaluate = evaluate_get_element},
    {0},
};
