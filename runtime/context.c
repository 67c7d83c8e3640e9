#include "runtime/context.h"

static tarn_status *allocate_tables(context *c, const program_totals *totals,
                                    const tarn_model_info *info) {
    NEW(&c->memory, c->caches, totals->segments);
    c->segment_count = totals->segments;
    NEW(&c->memory, c->frames, totals->programs);
    NEW(&c->memory, c->inputs, info->input_count);
    NEW(&c->memory, c->grows, info->input_count);
    NEW(&c->memory, c->wanted, info->output_count);
    NEW(&c->memory, c->wanted_on_gpu, info->output_count);
    NEW(&c->memory, c->targets, info->output_count);
    NEW(&c->memory, c->results, info->output_count);
    return NULL;
}

tarn_status *context_create(const environment *env, const program_totals *totals,
                            const tarn_model_info *info, context **result) {
    context *c = memory_alloc(sizeof *c);
    if (!c)
        return out_of_memory();
    *c = (context){.env = env, .lane.driver = env->device->gpu};
    tarn_status *status = allocate_tables(c, totals, info);
    if (status)
        context_free(c);
    else
        *result = c;
    return status;
}

static void drop_plans(context *c) {
    for (size_t s = 0; s < c->segment_count; s++) {
        for (int i = 0; i < MAX_CACHED_PLANS; i++) {
            plan_free(c->caches[s].plans[i]);
            c->caches[s].plans[i] = NULL;
        }
        for (int i = 0; i < MAX_CACHED_BLUEPRINTS; i++) {
            blueprint_free(c->caches[s].blueprints[i]);
            c->caches[s].blueprints[i] = NULL;
        }
    }
    lane_close(&c->lane);
}

void context_free(context *c) {
    drop_plans(c);
    memory_free(c->arena);
    region_free(&c->memory);
    memory_free(c);
}

tarn_status *context_cache(context *c, const segment *s, plan_cache **result) {
    plan_cache *cache = *result = &c->caches[s->id];
    if (!cache->inputs) {
        NEW(&c->memory, cache->on_gpu, segment_ends(s));
        NEW(&c->memory, cache->inputs, segment_ends(s));
        cache->outputs = cache->inputs + s->inputs.count;
    }
    return NULL;
}

static void drop_last_blueprint(plan_cache *cache) {
    blueprint **last = &cache->blueprints[MAX_CACHED_BLUEPRINTS - 1];
    for (size_t i = 0, kept = 0; i < MAX_CACHED_PLANS; i++) {
        plan *p = cache->plans[i];
        cache->plans[i] = NULL;
        if (p && p->blueprint == *last)
            plan_free(p);
        else
            cache->plans[kept++] = p;
    }
    blueprint_free(*last);
    *last = NULL;
}

static tarn_status *make_plan(const context *c, device_lane *lane, const plan_request *r,
                              plan **result) {
    plan_cache *cache = &c->caches[r->segment->id];
    environment env = *c->env;
    env.sizes_vary = !r->segment->has_fixed_sizes;
    size_t at = 0;
    for (; at < MAX_CACHED_BLUEPRINTS && cache->blueprints[at]; at++) {
        TRY(plan_create(&env, lane, cache->blueprints[at], r, result));
        if (*result)
            break;
    }
    if (!*result) {
        if (at == MAX_CACHED_BLUEPRINTS) {
            drop_last_blueprint(cache);
            at--;
        }
        TRY(blueprint_create(&env, lane, r, &cache->blueprints[at]));
        TRY(plan_create(&env, lane, cache->blueprints[at], r, result));
    }
    if (!*result)
        return fail(TARN_INTERNAL_ERROR, "a fused node refuses the sizes that it was made for");
    blueprint *used = cache->blueprints[at];
    memmove(cache->blueprints + 1, cache->blueprints, at * sizeof(blueprint *));
    cache->blueprints[0] = used;
    return NULL;
}

static tarn_status *find_plan(context *c, device_lane *lane, const plan_request *r, plan **result) {
    plan **plans = c->caches[r->segment->id].plans;
    size_t at = 0;
    while (at < MAX_CACHED_PLANS && plans[at] && !plan_fits(plans[at], r))
        at++;
    *result = at < MAX_CACHED_PLANS ? plans[at] : NULL;
    if (!*result) {
        at = MAX_CACHED_PLANS - 1;
        plan_free(plans[at]);
        plans[at] = NULL;
        TRY(make_plan(c, lane, r, result));
    }
    if (at)
        memmove(plans + 1, plans, at * sizeof(plan *));
    plans[0] = *result;
    return NULL;
}

static tarn_status *find_gpu_plan(context *c, const plan_request *r, plan **result) {
    c->lane.exhausted = false;
    TRY(c->lane.driver->enter(&c->lane));
    TRY(find_plan(c, &c->lane, r, result));
    return lane_reserve_arena(&c->lane, (*result)->gpu_arena_bytes);
}

tarn_status *context_plan(context *c, const plan_request *r, plan **result) {
    device_choice *device = c->env->device;
    if (device_is_gpu(device)) {
        tarn_status *status = find_gpu_plan(c, r, result);
        if (!status || !c->lane.exhausted || !device->may_leave)
            return status;
        device_leave_gpu(device, status);
    }
    /* The session has left the GPU, here or on another thread. No plan is running: those of an
     * outer graph have ended before a subgraph starts. */
    if (c->lane.queue)
        drop_plans(c);
    return find_plan(c, NULL, r, result);
}

tarn_status *context_reserve_arena(context *c, size_t bytes) {
    if (bytes <= c->arena_bytes)
        return NULL;
    memory_free(c->arena);
    /* An arena that grows once will grow again, and its new pages are slow to touch. */
    size_t roomy = c->arena && !c->env->is_limited ? bytes + bytes / 4 : bytes;
    c->arena = memory_alloc(roomy);
    c->arena_bytes = c->arena ? roomy : 0;
    return c->arena ? NULL : cannot_allocate(bytes);
}
