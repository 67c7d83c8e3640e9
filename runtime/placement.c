/* Where each edge's data lies, and the steps that take it to another layout or device. */
#include "backends/cpu/support/copy.h"
#include "runtime/planner.h"

static _Alignas(MEMORY_ALIGNMENT) char no_elements[1];

tarn_status *place(planner *pl, const tensor *t, buffer *b, placed **result) {
    NEW(&pl->scratch, *result, 1);
    **result = (placed){*t, b, b && b->on_gpu};
    if (!tensor_count(t))
        (*result)->tensor.data = no_elements;
    return NULL;
}

tarn_status *new_buffer(planner *pl, size_t bytes, bool gpu, buffer **b) {
    *b = NULL;
    if (bytes) {
        NEW(&pl->plan->memory, *b, 1);
        (*b)->bytes = bytes;
        (*b)->on_gpu = gpu;
    }
    return NULL;
}

tarn_status *new_step(planner *pl, const node *n, int tensors, planned_step **s) {
    NEW(&pl->plan->memory, *s, 1);
    NEW(&pl->plan->memory, (*s)->buffers, (size_t)tensors);
    (*s)->node = n;
    return NULL;
}

static tarn_status *run_copy(step *s) {
    copy_tensor(&s->call.out[0], &s->call.in[0]);
    return NULL;
}

/* A step, yet to be told how to run, that puts the data of `from` in a new buffer. */
static tarn_status *add_pair_step(planner *pl, const edge *e, const char *label, const placed *from,
                                  layout l, planned_step **result) {
    node *name;
    NEW(&pl->plan->memory, name, 1);
    *name = (node){.name = e->name, .label = label};
    planned_step *s;
    tensor *pair;
    TRY(new_step(pl, name, 2, &s));
    NEW(&pl->plan->memory, pair, 2);
    pair[0] = pair[1] = from->tensor;
    pair[1].layout = l;
    pair[1].constancy = VARIABLE;
    s->step.call = (call){.in = pair, .out = pair + 1, .inputs = 1, .outputs = 1};
    s->buffers[0] = from->buffer;
    TRY(new_buffer(pl, tensor_bytes(pair), from->on_gpu, &s->buffers[1]));
    *result = s;
    return list_append(&pl->plan->memory, &pl->plan->steps, s);
}

static void put_on_lane(const planner *pl, planned_step *s) {
    s->step.lane = pl->plan->lane;
    s->family = s->step.lane->driver->name;
}

tarn_status *add_copy(planner *pl, const edge *e, const placed *from, layout l, placed **to) {
    planned_step *s;
    TRY(add_pair_step(pl, e, from->tensor.layout == l ? "Copy" : "Reorder", from, l, &s));
    s->step.detail = "copy";
    if (from->on_gpu) {
        put_on_lane(pl, s);
        TRY(s->step.lane->driver->prepare_copy(&pl->plan->memory, &s->step));
    } else {
        TRY(weights_align(pl->env->weights, &pl->plan->memory, s->step.call.in));
        s->step.run = run_copy;
        s->family = "native";
    }
    return place(pl, s->step.call.out, s->buffers[1], to);
}

static tarn_status *run_transfer(step *s) {
    const tensor *from = &s->call.in[0];
    return s->lane->driver->transfer(s->lane, s->call.out[0].data, from->data, tensor_bytes(from),
                                     ((planned_step *)s)->role == UPLOADS ? TO_DEVICE : TO_HOST);
}

/* A transfer is a copy in one layout whose ends are on different devices. */
static tarn_status *add_transfer(planner *pl, const edge *e, const placed *from, placed **to) {
    planned_step *s;
    TRY(add_pair_step(pl, e, from->on_gpu ? "Download" : "Upload", from, from->tensor.layout, &s));
    put_on_lane(pl, s);
    s->role = from->on_gpu ? DOWNLOADS : UPLOADS;
    s->step.run = run_transfer;
    s->step.detail = "transfer";
    s->buffers[1]->on_gpu = !from->on_gpu;
    return place(pl, s->step.call.out, s->buffers[1], to);
}

typedef struct upload {
    device_lane *lane;
    region *owner;
    layout layout;
} upload;

/* The "packed form" is the address of the copy. */
static tarn_status *pack_address(const packing *p, void *target) {
    const upload *u = p->context;
    size_t bytes = tensor_bytes(p->source);
    if (u->layout == LAYOUT_PLAIN)
        return lane_upload(u->lane, u->owner, p->source->data, bytes, target);
    tensor turned = {p->source->type, u->layout, .shape = p->source->shape,
                     .data = memory_alloc(bytes)};
    if (!turned.data)
        return cannot_allocate(bytes);
    copy_tensor(&turned, p->source);
    tarn_status *status = lane_upload(u->lane, u->owner, turned.data, bytes, target);
    memory_free(turned.data);
    return status;
}

/* A weight is uploaded once for all plans. */
static tarn_status *upload_constant(planner *pl, tensor t, layout l, placed **result) {
    weight_cache *cache = pl->env->weights;
    /* The cache is locked while it packs, so its region is safe to use. */
    upload u = {pl->plan->lane, t.constancy == MODEL_CONSTANT ? &cache->memory : &pl->plan->memory,
                l};
    int64_t format[] = {'g', (int64_t)tensor_bytes(&t), 0, 0, 0};
    if (l != LAYOUT_PLAIN) {
        TRY(weights_align(cache, &pl->plan->memory, &t));
        format[2] = t.shape.dims[0];
        format[3] = t.shape.dims[1];
        format[4] = t.type;
    }
    void *address;
    TRY(weights_pack(cache, &pl->plan->memory,
                     &(packing){&t, format, sizeof format, sizeof(void *), pack_address, &u},
                     &address));
    t.data = *(void **)address;
    t.layout = l;
    TRY(place(pl, &t, NULL, result));
    (*result)->on_gpu = true;
    return NULL;
}

tarn_status *find_original(planner *pl, const edge *e, placed **result) {
    if (!pl->edges[e->id].original)
        TRY(place(pl, &e->tensor, NULL, &pl->edges[e->id].original));
    *result = pl->edges[e->id].original;
    return NULL;
}

/* Data that has to cross is reordered on the GPU. */
static tarn_status *make_copy(planner *pl, const edge *e, const placed *original, bool on_gpu,
                              layout l, placed **copy) {
    if (on_gpu && !original->buffer)
        return upload_constant(pl, original->tensor, l, copy);
    if (original->on_gpu == on_gpu)
        return add_copy(pl, e, original, l, copy);
    if (original->tensor.layout == l || layouts_coincide(&e->tensor.shape))
        return add_transfer(pl, e, original, copy);
    placed *between;
    TRY(find_placed(pl, e, true, on_gpu ? original->tensor.layout : l, &between));
    return on_gpu ? add_copy(pl, e, between, l, copy) : add_transfer(pl, e, between, copy);
}

tarn_status *find_placed(planner *pl, const edge *e, bool on_gpu, layout l, placed **result) {
    TRY(find_original(pl, e, result));
    const placed *original = *result;
    if (layouts_coincide(&e->tensor.shape))
        l = original->tensor.layout;
    if (!tensor_count(&e->tensor) || (original->on_gpu == on_gpu && original->tensor.layout == l))
        return NULL;
    placed **copy = &pl->edges[e->id].copies[on_gpu][l];
    if (!*copy)
        TRY(make_copy(pl, e, original, on_gpu, l, copy));
    *result = *copy;
    return NULL;
}
