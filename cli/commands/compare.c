#include <math.h>
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/commands/counterpart.h"
#include "cli/commands/inputs.h"
#include "cli/support/json_out.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/testing/difference.h"

enum { SHOWN_OUTPUTS = 10 };
static const double default_atol = 1e-6, quantised_rtol = 5e-2;

static const flag compare_flags[] = {
    {"against", "WHAT", parse_path, SETTING(against),
     "reference (the default), native, onednn, auto, cpu, cuda, or a file or folder"},
    {"rtol", "SHARE", parse_tolerance, SETTING(rtol),
     "the error allowed, of a tensor's largest value (default: 1e-3; more if narrow)"},
    {"atol", "ERROR", parse_tolerance, SETTING(atol), "and this much more (default: 1e-6)"},
    {"json", NULL, parse_switch, SETTING(json), "print JSON"},
    {0},
};

typedef struct verdict {
    const recorded_tensor *tensor; /* NULL for none */
    difference difference;
    double inherited; /* the largest relative error before its node; NaN if none was measured */
} verdict;

typedef struct comparison {
    size_t tensors, outputs, differing_tensors, differing_outputs;
    verdict first, steepest;
    difference *of_outputs; /* without a text where there is no counterpart */
} comparison;

static void keep(verdict *place, verdict v) {
    free(place->difference.text);
    *place = v;
    place->difference.text = format("%s", v.difference.text);
}

static double rise(const verdict *v) {
    return v->tensor ? v->difference.relative - fmax(v->inherited, 0) : 0;
}

/* Two right runs of a quantised model round some numbers to neighbouring levels. But against a
 * model that is not quantised, that rounding is what is to be measured. */
static double default_rtol(const recorded_tensor *ours, const recorded_tensor *theirs) {
    bool both_round = ours && ours->is_quantised && theirs && theirs->is_quantised;
    return both_round ? quantised_rtol : fmax(ours ? ours->rtol : 0, theirs ? theirs->rtol : 0);
}

static difference measure(const tarn_value *actual, const tarn_value *expected,
                          const recorded_tensor *ours, const counterpart *other,
                          const settings *s) {
    const recorded_tensor *theirs =
        ours ? recording_find(&other->nodes, ours->name, ours->turn) : NULL;
    double rtol = fmax(default_rtol(ours, theirs), usual_rtol(tarn_value_dtype(expected)));
    return measure_difference(actual, expected,
                              (tolerance){s->rtol.given ? s->rtol.value : rtol,
                                          s->atol.given ? s->atol.value : default_atol});
}

static bool compare_nodes(const recording *ours, const counterpart *other, const settings *s,
                          comparison *c) {
    double *errors = allocate(ours->count, sizeof *errors);
    bool ok = true;
    for (size_t i = 0; ok && i < ours->count; i++) {
        verdict v = {&ours->tensors[i], .inherited = NAN};
        for (size_t k = 0; k < v.tensor->source_count; k++)
            v.inherited = fmax(v.inherited, errors[v.tensor->sources[k]]);
        errors[i] = v.inherited;
        tarn_value *actual = NULL, *expected;
        ok = counterpart_tensor(other, ours, v.tensor, &expected) &&
             recording_value(ours, recording_like(ours, v.tensor, &other->nodes), &actual);
        if (ok && expected) {
            v.difference = measure(actual, expected, v.tensor, other, s);
            errors[i] = v.difference.relative;
            c->tensors++;
            if (v.difference.matters && !c->differing_tensors++)
                keep(&c->first, v);
            if (v.difference.matters && rise(&v) > rise(&c->steepest))
                keep(&c->steepest, v);
        }
        free(v.difference.text);
        tarn_value_free(expected);
        tarn_value_free(actual);
    }
    free(errors);
    return ok;
}

static void compare_outputs(const model *m, const recording *nodes, const counterpart *other,
                            const settings *s, comparison *c) {
    c->of_outputs = allocate(m->info->output_count, sizeof *c->of_outputs);
    for (size_t i = 0; i < m->info->output_count; i++) {
        const tarn_value *expected = counterpart_output(other, m, i);
        if (!expected)
            continue;
        c->of_outputs[i] = measure(m->outputs[i].value, expected,
                                   recording_find(nodes, m->outputs[i].name, 0), other, s);
        c->outputs++;
        c->differing_outputs += c->of_outputs[i].matters;
    }
}

static void print_verdict(const char *title, const verdict *v) {
    const recorded_tensor *t = v->tensor;
    print_line(stdout, "%s: node \"%s\" (%s)", title, t->node, t->op);
    if (t->turn)
        printf("  after %zu earlier tensor%s of that name\n", t->turn, plural(t->turn));
    print_line(stdout, "  \"%s\": %s", t->name, v->difference.text);
    if (isnan(v->inherited) && t->source_count)
        puts("  no tensor before it was compared, so the cause may lie earlier");
    else if (t->source_count)
        printf("  its inputs were off by at most %.3g of their largest values\n", v->inherited);
}

static void print_text(const model *m, const settings *s, const comparison *c) {
    print_line(stdout, "%s against %s: %zu of %zu tensor%s and %zu of %zu output%s differ", m->path,
               s->against, c->differing_tensors, c->tensors, plural(c->tensors),
               c->differing_outputs, c->outputs, plural(c->outputs));
    if (c->first.tensor)
        print_verdict("First to differ", &c->first);
    else if (c->differing_outputs)
        puts("No node that was compared differs when it runs alone.");
    if (c->steepest.tensor && c->steepest.tensor != c->first.tensor)
        print_verdict("The error rises most at", &c->steepest);
    for (size_t i = 0, shown = 0; i < m->info->output_count && shown < SHOWN_OUTPUTS; i++) {
        const difference *d = &c->of_outputs[i];
        if (d->matters || !c->differing_outputs || m->info->output_count <= SHOWN_OUTPUTS) {
            print_line(stdout, "Output \"%s\": %s", m->outputs[i].name,
                       d->text ? d->text : "not compared");
            shown++;
        }
    }
}

/* JSON has no infinity, so such an error is null. */
static json_t *difference_json(const char *name, const difference *d) {
    return json_pack("{so sb so? so? so}", "name", json_text(name), "differs", d->matters, "error",
                     json_real(d->absolute), "relative_error", json_real(d->relative), "message",
                     json_text(d->text));
}

static json_t *verdict_json(const verdict *v) {
    if (!v->tensor)
        return json_null();
    json_t *entry = difference_json(v->tensor->name, &v->difference);
    json_object_set_new(entry, "node", json_text(v->tensor->node));
    json_object_set_new(entry, "op", json_text(v->tensor->op));
    return entry;
}

static void print_json(const model *m, const settings *s, const comparison *c) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < m->info->output_count; i++)
        if (c->of_outputs[i].text)
            json_array_append_new(outputs, difference_json(m->outputs[i].name, &c->of_outputs[i]));
    json_print(stdout,
               json_pack("{so so sI sI so so so}", "model", json_text(m->path), "against",
                         json_text(s->against), "compared", (json_int_t)c->tensors, "differing",
                         (json_int_t)c->differing_tensors, "first", verdict_json(&c->first),
                         "steepest", verdict_json(&c->steepest), "outputs", outputs));
}

static bool judge(const model *m, const recording *nodes, const counterpart *other,
                  const settings *s) {
    comparison c = {0};
    compare_outputs(m, nodes, other, s, &c);
    bool ok = compare_nodes(nodes, other, s, &c) &&
              (c.tensors || c.outputs ||
               fail("%s has no tensor with the name of one of %s", s->against, m->path));
    if (ok)
        (s->json ? print_json : print_text)(m, s, &c);
    for (size_t i = 0; i < m->info->output_count; i++)
        free(c.of_outputs[i].text);
    free(c.of_outputs);
    free(c.first.difference.text);
    free(c.steepest.difference.text);
    return ok && (!(c.differing_tensors + c.differing_outputs) || fail("%s", ""));
}

static bool compare(const settings *given) {
    settings s = *given;
    s.against = s.against ? s.against : "reference";
    const char *path = s.operands.items[0];
    model m;
    recording nodes = {0};
    counterpart other = {0};
    bool ok = model_open_with(path, repeatable_options(&s), &m) &&
              bind_inputs(&m, &s, INVENT_MISSING) && model_run_with_progress(&m) &&
              record_model(path, repeatable_options(&s), &m, is_against_model(&s), &nodes) &&
              counterpart_open(&s, &m, &nodes, &other) && judge(&m, &nodes, &other, &s);
    counterpart_free(&other);
    recording_free(&nodes);
    model_close(&m);
    return ok;
}

const command compare_command = {
    .name = "compare",
    .operand = "MODEL",
    .summary = "Find the first node at which two ways of running a model differ",
    .details = "The other way is a family of kernels, a device, saved outputs or a second model.\n"
               "Tensors are matched by name. Inputs that are not given are random.\n\n"
               "  tarn compare net.onnx --against net_int8.onnx --input cat.jpg --rtol 0.1",
    .flags = {compare_flags, shape_flags, input_flags, model_flags, session_flags},
    .run = compare,
};
