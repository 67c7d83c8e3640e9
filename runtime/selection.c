/* Which kernel runs a node. */
#include "backends/cpu/families.h"
#include "base/team.h"
#include "runtime/environment.h"
#include <string.h>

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

static tarn_status *index_family(environment *env, region *memory, const kernel_family *family) {
    for (const kernel *const *table = family->tables; *table; table++) {
        for (const kernel *k = *table; k->engine; k++) {
            list *known = map_get_name(&env->engines, k->engine);
            if (!known) {
                NEW(memory, known, 1);
                TRY(map_put_name(memory, &env->engines, k->engine, known));
            }
            candidate *entry;
            NEW(memory, entry, 1);
            *entry = (candidate){k, family};
            TRY(list_append(memory, known, entry));
        }
    }
    return NULL;
}

tarn_status *index_kernels(environment *env, region *memory) {
    TRY(index_family(env, memory, native_family(env->cpu.isa)));
    TRY(index_family(env, memory, &onednn_family));
    return index_family(env, memory, &reference_family);
}

/* The family that the user asked for comes first. Otherwise ours and oneDNN's compete as equals. */
static int standing_of(const environment *env, const candidate *c) {
    const kernel_family *family = c->family;
    enum { LAST, IF_OURS_DECLINE, EQUAL, ASKED_FOR };
    if (family == &reference_family)
        return env->kernels == TARN_KERNELS_REFERENCE ? ASKED_FOR : LAST;
    if (family != &onednn_family)
        return env->kernels == TARN_KERNELS_NATIVE ? ASKED_FOR : EQUAL;
    bool is_product = !strcmp(c->kernel->engine, "Conv") || !strcmp(c->kernel->engine, "matmul");
    if (env->kernels == TARN_KERNELS_ONEDNN || (env->rounds_to_bfloat16 && is_product))
        return ASKED_FOR;
    return env->sizes_vary && !(c->kernel->flags & KERNEL_ROUNDS_SIZES) ? IF_OURS_DECLINE : EQUAL;
}

/* `c` is NULL for a dynamic node. */
static void list_candidates(const environment *env, const op_def *op,
                            const prepare_context *context, const call *c, candidates *found) {
    const list *known = map_get_name(&env->engines, op_engine(op));
    found->count = 0;
    for (size_t i = 0; known && i < known->count && i < MOST_KERNELS_OF_AN_ENGINE; i++) {
        candidate added = *(const candidate *)known->items[i];
        if (added.family == &onednn_family && !team_current().deep_stacks)
            continue;
        added.standing = standing_of(env, &added);
        added.cost = added.kernel->cost && c ? added.kernel->cost(context, c) : 0;
        int at = found->count++;
        for (; at && goes_before(&added, &found->items[at - 1]); at--)
            found->items[at] = found->items[at - 1];
        found->items[at] = added;
    }
}

static prepare_context context_for(const environment *env, region *memory) {
    return (prepare_context){memory,       env->weights,     &env->cpu,
                             env->kernels, env->no_winograd, env->rounds_to_bfloat16};
}

/* A kernel that declines may have changed the step, so each gets a fresh one. */
static tarn_status *try_kernel(const candidate *c, prepare_context *context, const layout *layouts,
                               step *s) {
    const kernel *k = c->kernel;
    *s = (step){.call = s->call, .run = k->run, .detail = k->engine};
    for (int i = 0; i < s->call.inputs; i++)
        s->call.in[i].layout = k->flags & KERNEL_PICKS_LAYOUTS ? layouts[i] : LAYOUT_PLAIN;
    for (int i = 0; i < s->call.outputs; i++) {
        s->call.out[i].layout = LAYOUT_PLAIN;
    }
    if (!k->prepare)
        return NULL;
    if (c->family != &onednn_family)
        return k->prepare(context, s);
    openmp_settings host = foreign_call_begin();
    tarn_status *status = k->prepare(context, s);
    foreign_call_end(host);
    return status;
}

tarn_status *select_kernel(const environment *env, region *memory, step *s, const char **family) {
    layout *layouts;
    NEW(memory, layouts, (size_t)s->call.inputs);
    for (int i = 0; i < s->call.inputs; i++)
        layouts[i] = s->call.in[i].layout;
    prepare_context context = context_for(env, memory);
    candidates list;
    list_candidates(env, s->call.op, &context, &s->call, &list);
    tarn_status *status = declined();
    for (int i = 0; i < list.count && tarn_status_code(status) == TARN_UNSUPPORTED; i++) {
        tarn_status_free(status);
        status = try_kernel(&list.items[i], &context, layouts, s);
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
    list_candidates(env, op, &context, NULL, &list);
    if (!list.count)
        return declined();
    *result = list.items[0].kernel;
    *family = list.items[0].family->name;
    return NULL;
}
