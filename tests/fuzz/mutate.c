#include "mutate.h"

#include "graph/op.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 4096 };

typedef struct mutator {
    region *memory;
    unsigned state;
} mutator;

static size_t below(mutator *m, size_t count) {
    return (size_t)rand_r(&m->state) % count;
}

#define PICK(m, array) (array)[below(m, COUNT_OF(array))]

static int64_t odd_integer(mutator *m, int64_t old) {
    static const int powers[] = {7, 8, 15, 16, 20, 30, 31, 32, 39, 40, 59, 60, 62, 63};
    if (below(m, 2))
        return (int64_t)below(m, 9) - 3;
    uint64_t value = below(m, 4) ? (uint64_t)1 << PICK(m, powers) : (uint64_t)old;
    value += below(m, 3) - 1;
    return (int64_t)(below(m, 3) ? value : 0 - value);
}

static double odd_real(mutator *m) {
    static const double reals[] = {NAN, INFINITY, 0, 0.5, 1e-3, 1e-30, 1e-44, 1e19, 3e38};
    double value = below(m, 3) ? PICK(m, reals) : (double)odd_integer(m, 1);
    return below(m, 3) ? value : -value;
}

/* A copy of an array with another length, which repeats the items or else holds zeros. */
static void *repeated(mutator *m, const void *items, size_t count, size_t new_count, size_t size) {
    char *copy = region_alloc(m->memory, new_count + 1, size);
    memset(copy, 0, new_count * size);
    for (size_t i = 0; count && i < new_count; i++)
        memcpy(copy + i * size, (const char *)items + i % count * size, size);
    return copy;
}

#define RESIZE(m, owner, field, length)                                                            \
    do {                                                                                           \
        size_t new_count = (length);                                                               \
        (owner)->field = repeated(m, (owner)->field, (owner)->n_##field, new_count,                \
                                  sizeof(__typeof__(*(owner)->field)));                            \
        (owner)->n_##field = new_count;                                                            \
    } while (0)

static size_t near_length(mutator *m, size_t length) {
    return below(m, 4) ? length + 1 - (length && below(m, 2) ? 2 : 0) : below(m, 2 * MAX_RANK + 3);
}

static void mutate_text(mutator *m, ProtobufCBinaryData *text) {
    static const char characters[] = "ijk.,-> (*\\e19\xc3\xff";
    size_t length = below(m, 2) ? text->len : near_length(m, text->len);
    *text = (ProtobufCBinaryData){length, repeated(m, text->data, text->len, length, 1)};
    if (length)
        text->data[below(m, length)] = (uint8_t)PICK(m, characters);
}

static size_t element_bits(tarn_dtype type) {
    if (type == TARN_UINT4 || type == TARN_INT4 || type == TARN_FLOAT4E2M1)
        return 4;
    if (type == TARN_FLOAT6E2M3 || type == TARN_FLOAT6E3M2)
        return 6;
    return type == TARN_UINT2 || type == TARN_INT2 ? 2 : 8 * tarn_dtype_size(type);
}

/* Makes the data fit the shape, after shrinking a shape that is too large. */
static void refill(mutator *m, Onnx__TensorProto *t) {
    bool empty = false;
    for (size_t a = 0; a < t->n_dims; a++)
        empty |= t->dims[a] == 0;
    size_t count = !empty;
    for (size_t a = 0; a < t->n_dims && !empty; a++) {
        if (t->dims[a] < 0 || t->dims[a] > (int64_t)(MOST_ELEMENTS / count))
            t->dims[a] = 1;
        count *= (size_t)t->dims[a];
    }
    t->n_float_data = t->n_int32_data = t->n_int64_data = t->n_double_data = t->n_uint64_data = 0;
    t->has_raw_data = t->data_type != TARN_STRING;
    RESIZE(m, t, string_data, t->has_raw_data ? 0 : count);
    size_t bytes = (count * element_bits(t->data_type) + 7) / 8;
    t->raw_data =
        (ProtobufCBinaryData){bytes, repeated(m, t->raw_data.data, t->raw_data.len, bytes, 1)};
}

static void retype(mutator *m, Onnx__TensorProto *t, tarn_dtype type) {
    tarn_dtype old_type = t->data_type;
    ProtobufCBinaryData old = t->raw_data;
    t->data_type = type;
    refill(m, t);
    if (element_bits(old_type) >= 8 && element_bits(type) >= 8 &&
        old.len / tarn_dtype_size(old_type) == t->raw_data.len / tarn_dtype_size(type))
        tarn_status_free(tarn_convert(old_type, old.data, type, t->raw_data.data,
                                      old.len / tarn_dtype_size(old_type)));
}

static void change_element(mutator *m, Onnx__TensorProto *t) {
    refill(m, t);
    size_t size = tarn_dtype_size(t->data_type);
    if (t->n_string_data)
        mutate_text(m, &t->string_data[below(m, t->n_string_data)]);
    if (!size || !t->has_raw_data || t->raw_data.len < size)
        return;
    uint8_t *at = t->raw_data.data + below(m, t->raw_data.len / size) * size;
    if (t->data_type == TARN_INT64 || t->data_type == TARN_INT32 || !below(m, 4))
        tarn_status_free(
            tarn_convert(TARN_INT64, &(int64_t){odd_integer(m, 3)}, t->data_type, at, 1));
    else
        tarn_status_free(tarn_convert(TARN_FLOAT64, &(double){odd_real(m)}, t->data_type, at, 1));
}

/* Most operators need their inputs to agree, so a change may go to all the tensors that did. */
static void mutate_tensors(mutator *m, Onnx__TensorProto **all, size_t count) {
    static const int64_t lengths[] = {0, 0, 0, 1, 1, 2, 3, 4, 5, 8, 17, 33, 65, 1 << 30, 1LL << 38};
    static const tarn_dtype common[] = {TARN_FLOAT32, TARN_FLOAT64, TARN_FLOAT16, TARN_INT64,
                                        TARN_INT32};
    Onnx__TensorProto *chosen = all[below(m, count)];
    const Onnx__TensorProto old = *chosen;
    int64_t length = PICK(m, lengths), old_length = old.n_dims ? old.dims[below(m, old.n_dims)] : 1;
    tarn_dtype type = below(m, 2) ? PICK(m, common) : (tarn_dtype)(1 + below(m, TARN_FLOAT6E3M2));
    size_t kind = below(m, 8), rank = near_length(m, old.n_dims);
    /* Only an empty tensor can have a huge axis. */
    int64_t emptied = length > MOST_ELEMENTS && old.n_dims ? old.dims[below(m, old.n_dims)] : -1;
    bool together = kind < 5 && below(m, 3);
    for (size_t i = 0; i < count; i++) {
        Onnx__TensorProto *t = all[i];
        if (t != chosen && !together)
            continue;
        if (kind == 0 && t->data_type == old.data_type)
            retype(m, t, type);
        if (kind == 1 && t->n_dims == old.n_dims)
            RESIZE(m, t, dims, rank);
        for (size_t a = 0; kind >= 2 && kind < 5 && a < t->n_dims; a++) {
            if (t->dims[a] == old_length && below(m, 8))
                t->dims[a] = length;
            else if (t->dims[a] == emptied)
                t->dims[a] = 0;
        }
        if (kind >= 5)
            change_element(m, t);
        refill(m, t);
    }
}

static void mutate_graph(mutator *m, Onnx__GraphProto *g);

static void choose_attribute(Onnx__NodeProto *n, Onnx__AttributeProto *a) {
    a->name++;
    for (size_t i = 0; i < n->n_attribute; i++) {
        if (n->attribute[i] != a && !strcmp(n->attribute[i]->name, a->name))
            n->attribute[i--] = n->attribute[--n->n_attribute];
    }
}

static void mutate_attribute(mutator *m, Onnx__NodeProto *n) {
    size_t index = below(m, n->n_attribute);
    Onnx__AttributeProto *a = n->attribute[index];
    if (!below(m, 16)) {
        n->attribute[index] = n->attribute[--n->n_attribute];
        return;
    }
    if (a->name[0] == SPARE_MARK) {
        choose_attribute(n, a);
        if (a->has_s || below(m, 2))
            return;
    }
    a->i = odd_integer(m, a->i);
    a->f = (float)odd_real(m);
    if (a->has_s)
        mutate_text(m, &a->s);
    if (a->t)
        mutate_tensors(m, &a->t, 1);
    if (a->g)
        mutate_graph(m, a->g);
    bool resize = !below(m, 4);
    if (a->n_ints && resize)
        RESIZE(m, a, ints, near_length(m, a->n_ints));
    else if (a->n_ints)
        a->ints[below(m, a->n_ints)] = a->i;
    if (a->n_floats && resize)
        RESIZE(m, a, floats, near_length(m, a->n_floats));
    else if (a->n_floats)
        a->floats[below(m, a->n_floats)] = a->f;
    if (a->n_strings)
        RESIZE(m, a, strings, near_length(m, a->n_strings));
}

/* Leaves out, adds or replaces an input, or leaves out an output. */
static void rewire(mutator *m, Onnx__GraphProto *g, Onnx__NodeProto *n) {
    if (n->n_output > 1 && below(m, 2)) {
        char **name = &n->output[below(m, n->n_output)];
        for (size_t i = 0; i < g->n_output; i++) {
            if (!strcmp(g->output[i]->name, *name))
                g->output[i--] = g->output[--g->n_output];
        }
        *name = "";
    } else if (!n->n_input || below(m, 2)) {
        RESIZE(m, n, input, n->n_input + 1);
        n->input[n->n_input - 1] = n->n_input > 1 ? n->input[below(m, n->n_input - 1)] : "";
    } else {
        char *name = below(m, 2) ? n->input[below(m, n->n_input)] : "";
        n->input[below(m, n->n_input)] = name;
    }
}

static void mutate_graph(mutator *m, Onnx__GraphProto *g) {
    Onnx__NodeProto *n = g->n_node ? g->node[below(m, g->n_node)] : NULL;
    size_t kind = below(m, 20);
    if (kind == 0 && n) {
        rewire(m, g, n);
    } else if (kind == 1 && g->n_input) {
        /* Its default becomes a weight, which is packed or folded. */
        size_t index = below(m, g->n_input);
        g->input[index] = g->input[--g->n_input];
    } else if (n && n->n_attribute && (kind < 9 || !g->n_initializer)) {
        mutate_attribute(m, n);
    } else if (g->n_initializer) {
        mutate_tensors(m, g->initializer, g->n_initializer);
    }
}

Onnx__ValueInfoProto *find_input(const Onnx__GraphProto *graph, const char *name) {
    for (size_t i = 0; i < graph->n_input; i++) {
        if (!strcmp(graph->input[i]->name, name))
            return graph->input[i];
    }
    return NULL;
}

void mutate_model(Onnx__ModelProto *model, region *memory, unsigned seed) {
    mutator m = {memory, seed};
    Onnx__GraphProto *g = model->graph;
    if (!below(&m, 16) && model->n_opset_import)
        model->opset_import[0]->version = 1 + (int64_t)below(&m, NEWEST_OPSET);
    else
        mutate_graph(&m, g);
    for (size_t i = 0; i < g->n_initializer; i++) {
        Onnx__ValueInfoProto *port = find_input(g, g->initializer[i]->name);
        if (port && port->type && port->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
            port->type->tensor_type->elem_type = g->initializer[i]->data_type;
    }
}
