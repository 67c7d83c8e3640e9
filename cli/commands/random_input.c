#include "cli/commands/random_input.h"

#include <stdlib.h>
#include <string.h>

#include "cli/support/report.h"
#include "cli/support/values.h"

enum { CHUNK = 1024 };

/* From 0 up to 1, by Knuth's MMIX generator. */
static double next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*state >> 11) * 0x1p-53;
}

static double next_value(tarn_dtype type, uint64_t *state) {
    /* Positive, so that Log and Sqrt give numbers, and large enough not to round to zero. */
    double lowest = type == TARN_FLOAT4E2M1 ? 0.5 : type == TARN_FLOAT6E2M3 ? 0.125 : 0.0625;
    if (is_floating(type))
        return lowest + (1 - lowest) * next_random(state);
    if (type == TARN_UINT8 || type == TARN_INT8)
        return 1 + 127 * next_random(state);
    return 1; /* other integers are mostly indices, masks and sizes, where 1 is valid */
}

static bool fill(tarn_value *tensor, uint64_t seed) {
    tarn_dtype type = tarn_value_dtype(tensor);
    size_t count = tarn_tensor_count(tensor);
    char *data = tarn_tensor_data(tensor);
    if (is_complex(type)) {
        type = type == TARN_COMPLEX64 ? TARN_FLOAT32 : TARN_FLOAT64;
        count *= 2;
    }
    double values[CHUNK];
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        for (size_t i = 0; i < size; i++)
            values[i] = next_value(type, &seed);
        char *target = data + first * tarn_dtype_size(type);
        if (!check(tarn_convert(TARN_FLOAT64, values, type, target, size)))
            return false;
    }
    return true;
}

/* The size that an input which has its value gives to a named dimension; -1 if none does. */
static int64_t size_elsewhere(const model *m, const char *dim_name) {
    for (size_t i = 0; *dim_name && i < m->info->input_count; i++) {
        const tarn_port *port = m->info->inputs[i];
        const tarn_value *value = m->inputs[i].value;
        if (!value || port->rank < 0 || tarn_tensor_rank(value) != (size_t)port->rank)
            continue;
        for (int32_t axis = 0; axis < port->rank; axis++)
            if (strcmp(port->dim_names[axis], dim_name) == 0)
                return tarn_tensor_dims(value)[axis];
    }
    return -1;
}

static bool declared_shape(const model *m, const tarn_port *port, shape *result) {
    if (port->rank < 0 || port->rank > MAX_DIMS)
        return fail("its shape is not declared; give --shape or --input");
    bool guessed = false;
    result->rank = (size_t)port->rank;
    for (size_t axis = 0; axis < result->rank; axis++) {
        int64_t size = port->dims[axis];
        if (size < 0)
            size = size_elsewhere(m, port->dim_names[axis]);
        guessed |= size < 0;
        result->dims[axis] = size < 0 ? 1 : size;
    }
    if (guessed) {
        char *declared = port_text(port), *chosen = dims_text(result->dims, result->rank);
        report("note: input \"%s\" is %s; using %s (see --shape)", port->name, declared, chosen);
        free(declared);
        free(chosen);
    }
    return true;
}

bool invent_input(model *m, size_t index, const shape *asked) {
    const tarn_port *port = m->info->inputs[index];
    tarn_value **tensor = &m->inputs[index].value;
    shape declared;
    if (port->kind != TARN_TENSOR || port->type == TARN_STRING)
        return fail("only tensors of numbers can be made up; give --input");
    if (!asked && !declared_shape(m, port, &declared))
        return false;
    const shape *s = asked ? asked : &declared;
    return check(tarn_tensor_create(port->type, s->dims, s->rank, NULL, tensor)) &&
           fill(*tensor, index + 1);
}
