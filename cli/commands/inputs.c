#include "cli/commands/inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/random_input.h"
#include "cli/commands/requests.h"
#include "cli/formats/input_file.h"
#include "cli/support/report.h"

/* The choices of --fit are in the order of picture_fit. */
const flag input_flags[] = {
    {"input", "[NAME=]FILE", parse_repeated, SETTING(inputs),
     "an input: .npy, .npz, .pb, PNG, JPEG, BMP or JSON; repeatable"},
    {"dim", "NAME=N", parse_named_size, SETTING(dims),
     "the size of a named dimension, in every input; repeatable"},
    {"mean", "M|R,G,B", parse_channels, SETTING(image.mean),
     "subtract this from a picture's 0..1 values"},
    {"std", "S|R,G,B", parse_divisors, SETTING(image.std), "then divide by this"},
    {"size", "HxW", parse_size, SETTING(image.size),
     "a picture's size, if the model leaves it open"},
    {"fit", "stretch|crop|letterbox", parse_choice, SETTING(image.fit),
     "how a picture gets that size (default: stretch)"},
    {"bgr", NULL, parse_switch, SETTING(image.bgr), "put a picture's blue channel first"},
    {0},
};

const flag shape_flags[] = {
    {"shape", "[NAME=]1x3x224x224", parse_named_shape, SETTING(shapes),
     "the shape of a random input; repeatable"},
    {0},
};

/* An input's port, with the sizes that --dim gives. */
typedef struct sized_port {
    tarn_port port;
    int64_t dims[MAX_DIMS];
} sized_port;

static void size_port(const tarn_port *port, const shape_list *dims, sized_port *sized) {
    sized->port = *port;
    if (port->rank > MAX_DIMS)
        return;
    sized->port.dims = sized->dims;
    for (int32_t axis = 0; axis < port->rank; axis++) {
        sized->dims[axis] = port->dims[axis];
        for (size_t i = 0; i < dims->count; i++)
            if (strcmp(port->dim_names[axis], dims->items[i].name) == 0)
                sized->dims[axis] = dims->items[i].shape.dims[0];
    }
}

/* That some input has the dimension, and none that has its value gives it another size. */
static bool check_dim(const model *m, const named_shape *dim) {
    bool found = false;
    for (size_t i = 0; i < m->info->input_count; i++) {
        const tarn_port *port = m->info->inputs[i];
        const tarn_value *value = m->inputs[i].value;
        for (int32_t axis = 0; axis < port->rank; axis++) {
            if (strcmp(port->dim_names[axis], dim->name) != 0)
                continue;
            found = true;
            if (tarn_tensor_rank(value) == (size_t)port->rank &&
                tarn_tensor_dims(value)[axis] != dim->shape.dims[0])
                return fail("%s: input \"%s\" has %s=%" PRId64 ", but --dim says %" PRId64, m->path,
                            port->name, dim->name, tarn_tensor_dims(value)[axis],
                            dim->shape.dims[0]);
        }
    }
    if (!found)
        set_failure("no input has a dimension \"%s\"", dim->name);
    return found || list_inputs(m);
}

static bool invent(model *m, size_t index, const tarn_port *port, const shape *asked,
                   missing_inputs missing) {
    return invent_input(m, index, port, asked, missing == SIZE_MISSING) ||
           fail_in("%s: input \"%s\"", m->path, port->name);
}

static bool fill_in(model *m, size_t index, const tarn_port *port, missing_inputs missing) {
    if (m->inputs[index].value || port->has_default)
        return true;
    if (port->kind == TARN_OPTIONAL)
        return check(tarn_optional_create(NULL, &m->inputs[index].value));
    if (missing != REFUSE_MISSING)
        return invent(m, index, port, NULL, missing);
    set_failure("input \"%s\" needs --input", port->name);
    return list_inputs(m);
}

bool bind_given_inputs(model *m, const settings *s, missing_inputs missing) {
    request *requests;
    bool ok = requests_read(m, s, &requests);
    for (size_t i = 0; ok && i < m->info->input_count; i++) {
        const request *r = &requests[i];
        sized_port sized;
        size_port(m->info->inputs[i], &s->dims, &sized);
        if (r->count)
            ok = decode_input(r->files, r->count, &sized.port, &s->image, &m->inputs[i].value);
        else if (r->shape)
            ok = invent(m, i, &sized.port, r->shape, missing);
    }
    requests_free(m, requests);
    for (size_t i = 0; ok && i < s->dims.count; i++)
        ok = check_dim(m, &s->dims.items[i]);
    return ok;
}

bool bind_other_inputs(model *m, const settings *s, missing_inputs missing) {
    bool ok = true;
    for (size_t i = 0; ok && i < m->info->input_count; i++) {
        sized_port sized;
        size_port(m->info->inputs[i], &s->dims, &sized);
        ok = fill_in(m, i, &sized.port, missing);
    }
    return ok;
}

bool bind_inputs(model *m, const settings *s, missing_inputs missing) {
    return bind_given_inputs(m, s, missing) && bind_other_inputs(m, s, missing);
}
