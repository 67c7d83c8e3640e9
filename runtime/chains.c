/* Replaces steps that feed one another with a chain of backends/cpu/support/chain.h. */
#include "backends/cpu/support/chain.h"
#include "runtime/planner.h"
#include "runtime/work.h"

static buffer *result_of(const planned_step *s) {
    return s->buffers[s->step.call.inputs];
}

/* Whether step `at` is the only reader of the one before it, and both can make bands. */
static bool follows_on(const plan *p, size_t at) {
    const planned_step *before = p->steps.items[at - 1], *s = p->steps.items[at];
    if (!before->step.bands || !s->step.bands)
        return false;
    const buffer *passed = result_of(before);
    for (int i = 0; i < s->step.call.inputs; i++) {
        if ((s->buffers[i] == passed) != (i == 0))
            return false;
    }
    return passed->kind == BUFFER_ARENA && passed->last_step == at &&
           shape_equal(&before->step.call.out->shape, &s->step.call.in->shape);
}

static stages longest_chain(const planner *pl, size_t first) {
    const list *steps = &pl->plan->steps;
    stages found = {0};
    for (size_t at = first; at < steps->count && found.count < MOST_STAGES; at++) {
        stages longer = found;
        longer.steps[longer.count++] = &((const planned_step *)steps->items[at])->step;
        if (at > first && !(follows_on(pl->plan, at) && chain_pays(&pl->env->cpu, &longer)))
            break;
        found = longer;
    }
    return found;
}

static tarn_status *name_after(region *memory, planned_step *const *parts, int count,
                               planned_step *joined) {
    node *name;
    NEW(memory, name, 1);
    *name = (node){.name = parts[0]->node->name, .label = parts[0]->node->label};
    joined->node = name;
    joined->family = parts[0]->family;
    joined->reason = parts[0]->reason;
    const char **detail = &joined->step.detail;
    *detail = parts[0]->step.detail;
    for (int i = 1; i < count; i++) {
        name->label = region_printf(memory, "%s>%s", name->label, parts[i]->node->label);
        *detail = region_printf(memory, "%s>%s", *detail, parts[i]->step.detail);
        if (!name->label || !*detail)
            return out_of_memory();
    }
    return NULL;
}

static tarn_status *join(planner *pl, planned_step *const *parts, const stages *s,
                         planned_step **result) {
    region *memory = &pl->plan->memory;
    int inputs = 0;
    for (int i = 0; i < s->count; i++)
        inputs += s->steps[i]->call.inputs;
    planned_step *joined;
    tensor *operands;
    TRY(new_step(pl, NULL, inputs + 1, &joined));
    NEW(memory, operands, (size_t)inputs + 1);
    joined->step.call =
        (call){.in = operands, .out = operands + inputs, .inputs = inputs, .outputs = 1};
    for (int i = 0, at = 0; i < s->count; i++) {
        for (int k = 0; k < s->steps[i]->call.inputs; k++, at++) {
            operands[at] = s->steps[i]->call.in[k];
            joined->buffers[at] = i && !k ? NULL : parts[i]->buffers[k];
        }
    }
    operands[inputs] = *s->steps[s->count - 1]->call.out;
    joined->buffers[inputs] = result_of(parts[s->count - 1]);
    for (int i = 0; i < s->count; i++)
        joined->joined_flops += work_of(&s->steps[i]->call).flops;
    TRY(name_after(memory, parts, s->count, joined));
    TRY(chain_prepare(memory, &pl->env->cpu, s, &joined->step));
    *result = joined;
    return new_buffer(pl, joined->step.scratch_bytes, false, &joined->scratch);
}

tarn_status *join_chains(planner *pl) {
    list *steps = &pl->plan->steps;
    size_t kept = 0;
    find_last_steps(pl->plan);
    for (size_t at = 0; at < steps->count; kept++) {
        planned_step *s = steps->items[at];
        stages found = longest_chain(pl, at);
        if (found.count > 1)
            TRY(join(pl, (planned_step *const *)steps->items + at, &found, &s));
        if (s->loop && s->loop->first_mark == at)
            s->loop->first_mark = kept;
        steps->items[kept] = s;
        at += (size_t)found.count;
    }
    steps->count = kept;
    return NULL;
}
