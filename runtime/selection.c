/* Which kernel runs a node. */
#include "backends/cpu/families.h"
#include "base/fork.h"
#include "base/team.h"
#include "runtime/environment.h"

typedef enum stage { NATIVE, ONEDNN, NATIVE_AFTER_ONEDNN, REFERENCE, STAGES } stage;

static const stage orders[][STAGES] = {
    [TARN_KERNELS_AUTO] = {NATIVE, ONEDNN, NATIVE_AFTER_ONEDNN, REFERENCE},
    [TARN_KERNELS_ONEDNN] = {ONEDNN, NATIVE, NATIVE_AFTER_ONEDNN, REFERENCE},
    [TARN_KERNELS_NATIVE] = {NATIVE, NATIVE_AFTER_ONEDNN, ONEDNN, REFERENCE},
    [TARN_KERNELS_REFERENCE] = {REFERENCE, NATIVE, NATIVE_AFTER_ONEDNN, ONEDNN},
};

typedef struct candidates {
    int stage;
    size_t table;
    size_t row;
    const kernel_family *family;
} candidates;

/* The next kernel of the operator's engine, or NULL. Start from a zeroed `c`. */
static const kernel *next_candidate(const environment *env, const op_def *op, candidates *c) {
    const char *engine = op_engine(op);
    for (; c->stage < STAGES; c->stage++, c->table = 0) {
        stage now = orders[env->kernels][c->stage];
        if (now == ONEDNN && !team_current().deep_stacks)
            continue;
        c->family = now == ONEDNN      ? &onednn_family
                    : now == REFERENCE ? &reference_family
                                       : env->native;
        for (; c->family->tables[c->table]; c->table++, c->row = 0) {
            for (const kernel *k; (k = &c->family->tables[c->table][c->row++])->engine;) {
                bool late = k->flags & KERNEL_AFTER_ONEDNN;
                if (late == (now == NATIVE_AFTER_ONEDNN) && k->engine[0] == engine[0] &&
                    !strcmp(k->engine, engine))
                    return k;
            }
        }
    }
    return NULL;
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
    prepare_context context = {memory, env->weights, env->kernels, env->no_winograd};
    tarn_status *status = declined();
    candidates c = {0};
    for (const kernel *k; tarn_status_code(status) == TARN_UNSUPPORTED &&
                          (k = next_candidate(env, s->call.op, &c));) {
        tarn_status_free(status);
        status = try_kernel(k, &context, layouts, s);
        *family = c.family->name;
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
    candidates c = {0};
    *result = next_candidate(env, op, &c);
    *family = c.family->name;
    return *result ? NULL : declined();
}
