/* Which kernel runs a node. */
#include "backends/cpu/families.h"
#include "base/fork.h"
#include "base/team.h"
#include "runtime/environment.h"

typedef struct candidate {
    const kernel *kernel;
    const kernel_family *family;
    int standing; /* of the family: higher is earlier */
    double cost;
} candidate;

typedef struct candidates {
    candidate items[MOST_KERNELS_OF_AN_ENGINE];
    int count;
} candidates;

static bool goes_before(const candidate *a, const candidate *b) {
    if (a->standing != b->standing)
        return a->standing > b->standing;
    if (a->kernel->priority != b->kernel->priority)
        return a->kernel->priority > b->kernel->priority;
    return a->cost < b->cost;
}

/* `c` is NULL for a dynamic node. */
static void add_family(candidates *list, const kernel_family *family, int standing,
                       const char *engine, const prepare_context *context, const call *c) {
    for (const kernel *const *table = family->tables; *table; table++) {
        for (const kernel *k = *table; k->engine; k++) {
            if (k->engine[0] != engine[0] || strcmp(k->engine, engine) != 0 ||
                list->count == MOST_KERNELS_OF_AN_ENGINE)
                continue;
            candidate added = {k, family, standing, k->cost && c ? k->cost(context, c) : 0};
            int at = list->count++;
            for (; at && goes_before(&added, &list->items[at - 1]); at--)
                list->items[at] = list->items[at - 1];
            list->items[at] = added;
        }
    }
}

/* The family that the user asked for comes first. Otherwise ours and oneDNN's compete as equals. */
static void list_candidates(const op_def *op, const prepare_context *context, const call *c,
                            candidates *list) {
    enum { LAST, EQUAL, ASKED_FOR };
    tarn_kernels choice = context->kernels;
    const char *engine = op_engine(op);
    list->count = 0;
    add_family(list, native_family(context->cpu->isa),
               choice == TARN_KERNELS_NATIVE ? ASKED_FOR : EQUAL, engine, context, c);
    if (team_current().deep_stacks)
        add_family(list, &onednn_family, choice == TARN_KERNELS_ONEDNN ? ASKED_FOR : EQUAL, engine,
                   context, c);
    add_family(list, &reference_family, choice == TARN_KERNELS_REFERENCE ? ASKED_FOR : LAST, engine,
               context, c);
}

static prepare_context context_for(const environment *env, region *memory) {
    return (prepare_context){memory, env->weights, &env->cpu, env->kernels, env->no_winograd};
}

/* A kernel that declines may have changed the step, so each gets a fresh one. */
static tarn_status *try_kernel(const kernel *k, prepare_context *context, const layout *layouts,
                               step *s) {
    *s = (step){.call = s->call, .run = k->run, .detail = k->engine};
    for (int i = 0; i < s->call.inputs; i++)
        s->call.in[i].layout = k->flags & KERNEL_PICKS_LAYOUTS ? layouts[i] : LAYOUT_PLAIN;
    for (int i = 0; i < s->call.outputs; i++) {
        s->call.out[i].layout = LAYOUT_PLAIN;
    }
    if (!k->prepare)
        return NULL;
    /* oneDNN takes locks of its own, and asks OpenMP for the size of the team. */
    forks_delay();
    openmp_settings host = openmp_borrow();
    tarn_status *status = k->prepare(context, s);
    openmp_restore(host);
    forks_allow();
    return status;
}

tarn_status *select_kernel(const environment *env, region *memory, step *s, const char **family) {
    layout *layouts;
    NEW(memory, layouts, (size_t)s->call.inputs);
    for (int i = 0; i < s->call.inputs; i++)
        layouts[i] = s->call.in[i].layout;
    prepare_context context = context_for(env, memory);
    candidates list;
    list_candidates(s->call.op, &context, &s->call, &list);
    tarn_status *status = declined();
    for (int i = 0; i < list.count && tarn_status_code(status) == TARN_UNSUPPORTED; i++) {
        tarn_status_free(status);
        status = try_kernel(list.items[i].kernel, &context, layouts, s);
        *family = list.items[i].family->name;
    }
    TRY(status);
    for (int i = 0; !s->is_view && i < s->call.inputs; i++) {
        if (input_in(i, s->packed_inputs | s->call.op->shape_only_inputs))
            continue;
        TRY(input_in(i, s->unaligned_inputs) ? weights_pin(env->weights, &s->call.in[i])
                                             : weights_align(env->weights, memory, &s->call.in[i]));
    }
    return NULL;
}

tarn_status *select_evaluator(const environment *env, const op_def *op, const kernel **result,
                              const char **family) {
    prepare_context context = context_for(env, NULL);
    candidates list;
    list_candidates(op, &context, NULL, &list);
    if (!list.count)
        return declined();
    *result = list.items[0].kernel;
    *family = list.items[0].family->name;
    return NULL;
}
