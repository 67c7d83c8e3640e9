#include "cli/commands/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/random_input.h"
#include "cli/formats/input_file.h"
#include "cli/support/report.h"
#include "cli/support/values.h"

const flag input_flags[] = {
    {"input", "[NAME=]FILE", parse_repeated, SETTING(inputs),
     "an input: .npy, .pb, PNG, JPEG or JSON; repeatable"},
    {"mean", "M|R,G,B", parse_channels, SETTING(image.mean),
     "subtract this from a picture's 0..1 values"},
    {"std", "S|R,G,B", parse_divisors, SETTING(image.std), "then divide by this"},
    {"size", "HxW", parse_size, SETTING(image.size),
     "a picture's size, if the model leaves it open"},
    {0},
};

const flag shape_flags[] = {
    {"shape", "[NAME=]1x3x224x224", parse_named_shape, SETTING(shapes),
     "the shape of a random input; repeatable"},
    {0},
};

enum { MAX_LISTED_INPUTS = 16 };

/* What the command line says about one input: at most one of these. */
typedef struct request {
    const char *path;
    const shape *shape;
} request;

static bool is_open(const request *r) {
    return !r->path && !r->shape;
}

/* Adds the model's path and what it expects to the failure. */
static bool list_inputs(const model *m) {
    char *list = format("%s", m->info->input_count ? "" : "none");
    for (size_t i = 0; i < m->info->input_count && i < MAX_LISTED_INPUTS; i++) {
        char *declared = port_text(m->info->inputs[i]);
        append(&list, "%s\"%s\" (%s)", i ? ", " : "", m->inputs[i].name, declared);
        free(declared);
    }
    set_failure("%s: %s; the model's inputs are: %s%s", m->path, last_failure(), list,
                m->info->input_count > MAX_LISTED_INPUTS ? ", ..." : "");
    free(list);
    return false;
}

/* Gives a request to the input of that name, or to the first open one if `name` is NULL. */
static bool assign(const model *m, request *requests, const char *name, size_t length, request r) {
    for (size_t i = 0; i < m->info->input_count; i++) {
        const char *own = m->inputs[i].name;
        if (name ? strlen(own) != length || memcmp(own, name, length) != 0 : !is_open(&requests[i]))
            continue;
        if (!is_open(&requests[i]))
            return fail("input \"%s\" is given twice", own);
        requests[i] = r;
        return true;
    }
    if (name)
        return fail("there is no input \"%.*s\"", (int)length, name);
    return fail("no input is left for %s", r.path ? r.path : "--shape");
}

/* The '=' that ends the name in "[NAME=]FILE", or NULL. Both parts may hold '=' themselves. */
static const char *name_end(const model *m, const char *spec) {
    const char *end = NULL;
    for (size_t i = 0; i < m->info->input_count; i++) {
        size_t length = strlen(m->inputs[i].name);
        if (strncmp(spec, m->inputs[i].name, length) == 0 && spec[length] == '=' &&
            (!end || spec + length > end))
            end = spec + length;
    }
    return end || access(spec, F_OK) == 0 ? end : strchr(spec, '=');
}

static bool assign_all(const model *m, const settings *s, bool named, request *requests) {
    bool ok = true;
    for (size_t i = 0; ok && i < s->inputs.count; i++) {
        const char *spec = s->inputs.items[i], *end = name_end(m, spec);
        if (named && end)
            ok = assign(m, requests, spec, (size_t)(end - spec), (request){.path = end + 1});
        else if (!named && !end)
            ok = assign(m, requests, NULL, 0, (request){.path = spec});
    }
    for (size_t i = 0; ok && i < s->shapes.count; i++) {
        const named_shape *item = &s->shapes.items[i];
        if (named == (item->name != NULL))
            ok = assign(m, requests, item->name, item->name ? strlen(item->name) : 0,
                        (request){.shape = &item->shape});
    }
    return ok || list_inputs(m);
}

static bool invent(model *m, size_t index, const shape *asked) {
    return invent_input(m, index, asked) ||
           fail_in("%s: input \"%s\"", m->path, m->inputs[index].name);
}

static bool fill_in(model *m, size_t index, bool may_invent) {
    const tarn_port *port = m->info->inputs[index];
    if (m->inputs[index].value || port->has_default)
        return true;
    if (port->kind == TARN_OPTIONAL)
        return check(tarn_optional_create(NULL, &m->inputs[index].value));
    if (may_invent)
        return invent(m, index, NULL);
    set_failure("input \"%s\" needs --input", port->name);
    return list_inputs(m);
}

static bool bind(model *m, const settings *s, bool may_invent) {
    size_t count = m->info->input_count;
    request *requests = allocate(count, sizeof *requests);
    bool ok = assign_all(m, s, true, requests) && assign_all(m, s, false, requests);
    for (size_t i = 0; ok && i < count; i++) {
        if (requests[i].path)
            ok = read_input(requests[i].path, m->info->inputs[i], &s->image, &m->inputs[i].value);
        else if (requests[i].shape)
            ok = invent(m, i, requests[i].shape);
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = fill_in(m, i, may_invent);
    free(requests);
    return ok;
}

bool bind_inputs(model *m, const settings *s) {
    return bind(m, s, false);
}

bool bind_or_invent_inputs(model *m, const settings *s) {
    return bind(m, s, true);
}
