#include "cli/commands/random_input.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/support/report.h"
#include "cli/support/values.h"

enum { CHUNK = 1024, LARGE_BYTES = 1 << 20 };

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

static bool declared_shape(const model *m, const tarn_port *port, bool quietly, shape *result) {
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
    if (guessed && !quietly) {
        char *declared = port_text(port), *chosen = dims_text(result->dims, result->rank);
        report("note: input \"%s\" is %s; using %s (see --dim and --shape)", port->name, declared,
               chosen);
        free(declared);
        free(chosen);
    }
    return true;
}

/* The pages are never touched, and go when the program ends. */
static bool wrap_zeros(tarn_dtype type, const shape *s, double bytes, tarn_value **tensor) {
    void *zeros = bytes < 0x1p62 ? mmap(NULL, (size_t)bytes, PROT_READ,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                 : MAP_FAILED;
    return zeros == MAP_FAILED ? fail("it is past the limit of the address space")
                               : check(tarn_tensor_wrap(type, s->dims, s->rank, zeros, tensor));
}

bool invent_input(model *m, size_t index, const tarn_port *port, const shape *asked,
                  bool only_size) {

    tarn_value **tensor = &m->inputs[index].value;
    shape declared;
    if (port->kind != TARN_TENSOR || port->type == TARN_STRING)
        return fail("only tensors of numbers can be made up; give --input");
    if (!asked && !declared_shape(m, port, only_size, &declared))
        return false;
    const shape *s = asked ? asked : &declared;
    double bytes = (double)tarn_dtype_size(port->type);
    for (size_t axis = 0; axis < s->rank; axis++)
        bytes *= (double)s->dims[axis];
    if (only_size && bytes > LARGE_BYTES)
        return wrap_zeros(port->type, s, bytes, tensor);
    return check(tarn_tensor_create(port->type, s->dims, s->rank, NULL, tensor)) &&
           fill(*tensor, index + 1);
}
