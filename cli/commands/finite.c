/* Some NaNs and infinities are meant, and only what reads them later shows that. So each is
 * followed to the end of the run, and the first that has not been excused is the fault. */
#include "cli/commands/finite.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/progress.h"
#include "cli/support/ranges.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { SHOWN_OPERANDS = 8 };
#define NONE SIZE_MAX

typedef enum excuse {
    NO_EXCUSE,
    /* -inf that reaches a softmax; or an integer made of it that reaches Where, as T5 finds its
     * positions' buckets from log(0) */
    IF_IT_MASKS,
    IF_REPLACED, /* NaN that is tested for, as after a softmax of which all is masked */
} excuse;

typedef struct finding {
    char *text;
    excuse excuse;
    size_t joined; /* an earlier one that it was mixed with, whose verdict it shares; or itself */
    bool excused;
} finding;

typedef struct checker {
    finding *findings;
    size_t count;
    json_t *origins; /* from a value's address, which holds across subgraphs, to its finding */
} checker;

/* What some operands hold, and where that comes from. */
typedef struct contents {
    bool nan, negative, positive; /* the last two are infinities */
    size_t nan_origin, infinity_origin, integer_origin;
} contents;

static size_t root(checker *c, size_t index) {
    while (index != NONE && c->findings[index].joined != index)
        index = c->findings[index].joined = c->findings[c->findings[index].joined].joined;
    return index;
}

static size_t join(checker *c, size_t a, size_t b) {
    a = root(c, a);
    b = root(c, b);
    size_t first = a < b ? a : b, second = a < b ? b : a;
    if (second != NONE)
        c->findings[second].joined = first;
    return first;
}

static size_t origin_of(const checker *c, const tarn_value *value) {
    char *key = format("%p", (const void *)value);
    const json_t *found = json_object_get(c->origins, key);
    free(key);
    return found ? (size_t)json_integer_value(found) : NONE;
}

static void set_origin(checker *c, const tarn_value *value, size_t origin) {
    char *key = format("%p", (const void *)value);
    if (origin == NONE)
        json_object_del(c->origins, key);
    else
        json_object_set_new(c->origins, key, json_integer((json_int_t)origin));
    free(key);
}

/* `c` is NULL if origins are not wanted. */
static contents survey(checker *c, const tarn_binding *operands, size_t count) {
    contents all = {.nan_origin = NONE, .infinity_origin = NONE, .integer_origin = NONE};
    for (size_t i = 0; i < count; i++) {
        if (!is_floating(tarn_value_dtype(operands[i].value))) {
            if (c)
                all.integer_origin = join(c, all.integer_origin, origin_of(c, operands[i].value));
            continue;
        }
        range r = range_of(operands[i].value);
        bool negative = r.low == -INFINITY, positive = r.high == INFINITY;
        size_t *origin = r.nans ? &all.nan_origin : &all.infinity_origin;
        if (c && (r.nans || negative || positive))
            *origin = join(c, *origin, origin_of(c, operands[i].value));
        all.nan |= r.nans > 0;
        all.negative |= negative;
        all.positive |= positive;
    }
    return all;
}

static void describe_operands(char **text, const char *role, const tarn_binding *operands,
                              size_t count) {
    for (size_t i = 0; i < count && i < SHOWN_OPERANDS; i++) {
        char *type = value_text(operands[i].value),
             *numbers = range_text(range_of(operands[i].value));
        append(text, "; %s \"%s\" is %s%s", role, operands[i].name, type, numbers);
        free(numbers);
        free(type);
    }
}

static size_t add_finding(checker *c, const tarn_node_info *n, const char *what, excuse e) {
    char *text = format("node \"%s\" (%s) %s", n->node, n->op, what);
    describe_operands(&text, "input", n->inputs, n->input_count);
    describe_operands(&text, "output", n->outputs, n->output_count);
    c->findings = grow(c->findings, c->count, sizeof *c->findings);
    c->findings[c->count] = (finding){text, e, c->count};
    return c->count++;
}

static size_t origin_of_nan(checker *c, const tarn_node_info *n, contents in) {
    if (in.nan_origin != NONE)
        return in.nan_origin;
    if (in.nan)
        return add_finding(c, n, "gets NaN from a weight or from the model's input", IF_REPLACED);
    if (in.negative || in.positive)
        return add_finding(c, n, "makes NaN from an infinity", IF_REPLACED);
    return add_finding(c, n, "makes NaN from finite inputs", NO_EXCUSE);
}

static size_t origin_of_infinity(checker *c, const tarn_node_info *n, contents in, contents out) {
    if (in.nan || in.negative || in.positive || strcmp(n->op, "ConstantOfShape") == 0)
        return in.infinity_origin;
    return out.positive ? add_finding(c, n, "makes an infinity from finite inputs", NO_EXCUSE)
                        : add_finding(c, n, "makes -inf from finite inputs, and not for a mask",
                                      IF_IT_MASKS);
}

static void grant(checker *c, size_t origin, excuse e) {
    if (origin != NONE && c->findings[root(c, origin)].excuse == e)
        c->findings[root(c, origin)].excused = true;
}

static bool runs_subgraphs(const char *op) {
    return !strcmp(op, "If") || !strcmp(op, "Loop") || !strcmp(op, "Scan") ||
           !strcmp(op, "SequenceMap");
}

static void check_node(void *user, const tarn_node_info *n) {
    checker *c = user;
    progress_advance();
    /* Their own nodes have been checked. */
    if (runs_subgraphs(n->op))
        return;
    contents in = survey(c, n->inputs, n->input_count),
             out = survey(NULL, n->outputs, n->output_count);
    if (strstr(n->op, "Softmax") || strstr(n->op, "Attention"))
        grant(c, in.infinity_origin, IF_IT_MASKS);
    if (strcmp(n->op, "IsNaN") == 0)
        grant(c, in.nan_origin, IF_REPLACED);
    if (strcmp(n->op, "Where") == 0)
        grant(c, in.integer_origin, IF_IT_MASKS);
    size_t of_integers = strcmp(n->op, "Cast") == 0 ? in.infinity_origin : in.integer_origin;
    size_t origin = out.nan                        ? origin_of_nan(c, n, in)
                    : out.negative || out.positive ? origin_of_infinity(c, n, in, out)
                                                   : of_integers;
    for (size_t i = 0; i < n->output_count; i++)
        set_origin(c, n->outputs[i].value, origin);
}

/* A run that ends early may not have reached an excuse, and its own error may say more. */
static const finding *first_fault(checker *c, bool finished) {
    for (size_t i = 0; i < c->count; i++) {
        const finding *f = &c->findings[i];
        if (f->excuse == NO_EXCUSE || (finished && !c->findings[root(c, i)].excused))
            return f;
    }
    return NULL;
}

bool check_nodes_finite(const model *m, const settings *s) {
    checker c = {.origins = json_object()};
    tarn_session_options options = session_options(s);
    options.node_by_node = true;
    tarn_run_options watch = {sizeof watch, .user = &c, .on_node = check_node};
    model unfused;
    progress_start("nodes", 0);
    bool ok = model_open_with(m->path, options, &unfused) && model_run_on(&unfused, m, &watch);
    progress_clear();
    const finding *fault = first_fault(&c, ok);
    if (fault)
        ok = fail("%s: %s", m->path, fault->text);
    for (size_t i = 0; ok && i < unfused.info->output_count; i++)
        if (range_of(unfused.outputs[i].value).nans)
            ok = fail("%s: output \"%s\" holds NaN that no node makes; see the inputs", m->path,
                      unfused.outputs[i].name);
    model_close(&unfused);
    for (size_t i = 0; i < c.count; i++)
        free(c.findings[i].text);
    free(c.findings);
    json_decref(c.origins);
    return ok;
}

bool check_outputs_finite(const model *m) {
    for (size_t i = 0; i < m->info->output_count; i++)
        if (range_of(m->outputs[i].value).nans)
            return fail("%s: output \"%s\" holds NaN, but only when nodes are fused; try --kernels "
                        "reference",
                        m->path, m->outputs[i].name);
    return true;
}
