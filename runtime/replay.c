#include "runtime/replay.h"

enum { BEFORE, RECORDED, AFTER, PHASES };

static int phase_of(const planned_step *s) {
    return s->role == UPLOADS ? BEFORE : s->role == COMPUTES && s->step.lane ? RECORDED : AFTER;
}

static void free_recordings(void *object) {
    replay *r = object;
    for (int i = 0; i < MOST_RECORDINGS; i++)
        r->driver->free_recording(r->recordings[i].launches);
}

tarn_status *replay_prepare(plan *p, size_t ends) {
    size_t counts[PHASES] = {0};
    for (size_t i = 0; i < p->steps.count; i++) {
        const planned_step *s = p->steps.items[i];
        if (s->role == UPLOADS && s->buffers[0]->kind != BUFFER_INPUT)
            return NULL;
        counts[phase_of(s)]++;
    }
    if (counts[RECORDED] < 2)
        return NULL;
    list sorted = {0};
    for (int phase = 0; phase < PHASES; phase++) {
        for (size_t i = 0; i < p->steps.count; i++) {
            if (phase_of(p->steps.items[i]) == phase)
                TRY(list_append(&p->memory, &sorted, p->steps.items[i]));
        }
    }
    p->steps = sorted;
    NEW(&p->memory, p->replay, 1);
    *p->replay = (replay){p->lane->driver, counts[BEFORE], counts[BEFORE] + counts[RECORDED], ends};
    for (int i = 0; i < MOST_RECORDINGS; i++)
        NEW(&p->memory, p->replay->recordings[i].addresses, ends + 1);
    return region_defer(&p->memory, free_recordings, p->replay);
}

/* After the ends' comes the arena's. Without an arena it is not NULL, which marks an unused set. */
static const void *address_of(const plan *p, const tensor *const *ends, size_t index) {
    if (index == p->replay->ends)
        return p->lane->arena ? (const void *)p->lane->arena : p;
    return p->on_gpu[index] ? ends[index]->data : NULL;
}

recording *replay_find(const plan *p, const tensor *const *ends) {
    replay *r = p->replay;
    for (recording *known = r->recordings; known < r->recordings + MOST_RECORDINGS; known++) {
        size_t same = 0;
        while (same <= r->ends && known->addresses[same] == address_of(p, ends, same))
            same++;
        if (same > r->ends)
            return known;
    }
    recording *reused = &r->recordings[r->oldest++ % MOST_RECORDINGS];
    r->driver->free_recording(reused->launches);
    *reused = (recording){reused->addresses};
    for (size_t i = 0; i <= r->ends; i++)
        reused->addresses[i] = address_of(p, ends, i);
    return NULL;
}
