#include "cli/commands/requests.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/formats/npz.h"
#include "cli/formats/picture.h"
#include "cli/support/report.h"
#include "cli/support/values.h"

enum { MAX_LISTED_INPUTS = 16 };

/* One file, array of an .npz or shape, before it has found its input. */
typedef struct offer {
    char *name; /* of the input; NULL if none was given */
    named_file file;
    const shape *shape;
} offer;

typedef struct offer_list {
    offer *items;
    size_t count;
} offer_list;

bool list_inputs(const model *m) {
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

static void add_offer(offer_list *offers, offer o) {
    offers->items = grow(offers->items, offers->count, sizeof *offers->items);
    offers->items[offers->count++] = o;
}

static size_t input_named(const model *m, const char *name) {
    size_t i = 0;
    while (i < m->info->input_count && strcmp(m->inputs[i].name, name) != 0)
        i++;
    return i;
}

/* numpy.savez calls the arrays that it is given in order arr_0, arr_1 and so on. */
static bool is_numbered(const model *m, const char *name) {
    return strncmp(name, "arr_", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")] &&
           input_named(m, name) == m->info->input_count;
}

/* With a name, only the array of that name is wanted, or else the only one. */
static bool offer_arrays(const model *m, const char *name, const char *path, file_bytes file,
                         offer_list *offers) {
    npz archive;
    size_t before = offers->count;
    bool ok = npz_unpack(file, &archive);
    for (npz_entry *e = archive.entries; ok && e < archive.entries + archive.count; e++) {
        if (name && archive.count > 1 && strcmp(e->name, name) != 0)
            continue;
        const char *input = name ? name : is_numbered(m, e->name) ? NULL : e->name;
        add_offer(offers, (offer){input ? format("%s", input) : NULL,
                                  {format("%s: array \"%s\"", path, e->name), e->file}});
        e->file.data = NULL;
    }
    npz_free(&archive);
    return (ok && (offers->count > before || fail("has no array \"%s\"", name))) ||
           fail_in("%s", path);
}

static bool offer_file(const model *m, const char *spec, offer_list *offers) {
    const char *end = name_end(m, spec), *path = end ? end + 1 : spec;
    char *name = end ? format("%.*s", (int)(end - spec), spec) : NULL;
    file_bytes file = {0};
    /* A wrong name is the likelier mistake, so it is reported before a missing file. */
    bool is_known = !name || input_named(m, name) < m->info->input_count;
    bool ok = !is_known || read_file(path, &file);
    if (ok && !is_zip(file)) {
        add_offer(offers, (offer){name, {format("%s", path), file}});
        return true;
    }
    ok = ok && offer_arrays(m, name, path, file, offers);
    free(file.data);
    free(name);
    return ok;
}

static bool is_open(const request *r) {
    return !r->count && !r->shape;
}

static bool joins_batch(const request *r, const offer *o) {
    return r->count && is_picture(r->files[0].file) && is_picture(o->file.file);
}

/* The first open input. Pictures that are left over join the last input that has some. */
static size_t input_for_unnamed(const model *m, const request *requests, const offer *o) {
    size_t count = m->info->input_count, open = 0, batch = count;
    while (open < count && !is_open(&requests[open]))
        open++;
    for (size_t i = 0; i < count; i++)
        batch = joins_batch(&requests[i], o) ? i : batch;
    bool is_needed = open < count && !m->info->inputs[open]->has_default;
    return is_needed || batch == count ? open : batch;
}

/* The request takes over the offer's file. */
static bool assign(const model *m, request *requests, offer *o) {
    size_t index = o->name ? input_named(m, o->name) : input_for_unnamed(m, requests, o);
    if (index == m->info->input_count && o->name)
        return fail("there is no input \"%s\" for %s", o->name,
                    o->shape ? "--shape" : o->file.path);
    if (index == m->info->input_count)
        return fail("no input is left for %s", o->shape ? "--shape" : o->file.path);
    request *r = &requests[index];
    if (!is_open(r) && !joins_batch(r, o))
        return fail("input \"%s\" is given twice", m->inputs[index].name);
    r->shape = o->shape;
    if (!o->shape) {
        r->files = grow(r->files, r->count, sizeof *r->files);
        r->files[r->count++] = o->file;
        o->file = (named_file){0};
    }
    return true;
}

static void free_file(named_file *f) {
    free((char *)f->path);
    free(f->file.data);
}

bool requests_read(const model *m, const settings *s, request **requests) {
    *requests = allocate(m->info->input_count, sizeof **requests);
    offer_list offers = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < s->inputs.count; i++)
        ok = offer_file(m, s->inputs.items[i], &offers);
    for (size_t i = 0; i < s->shapes.count; i++) {
        const named_shape *item = &s->shapes.items[i];
        add_offer(&offers,
                  (offer){item->name ? format("%s", item->name) : NULL, .shape = &item->shape});
    }
    for (int named = 1; named >= 0; named--)
        for (size_t i = 0; ok && i < offers.count; i++)
            if ((offers.items[i].name == NULL) != named)
                ok = assign(m, *requests, &offers.items[i]) || list_inputs(m);
    for (size_t i = 0; i < offers.count; i++) {
        free(offers.items[i].name);
        free_file(&offers.items[i].file);
    }
    free(offers.items);
    return ok;
}

void requests_free(const model *m, request *requests) {
    for (request *r = requests; r < requests + m->info->input_count; r++) {
        for (size_t i = 0; i < r->count; i++)
            free_file(&r->files[i]);
        free(r->files);
    }
    free(requests);
}
