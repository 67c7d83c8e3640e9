#include "backends/cpu/support/patches.h"

#include <string.h>

/* With fewer channels than this, starting a run for each tap costs more than its arithmetic. */
enum { SHORT_RUN = 16 };

tarn_status *patches_plan(region *r, const conv_params *conv, int64_t channels, patches *p) {
    const window *w = &conv->window;
    const window_axis *last = &w->axes[w->rank - 1];
    bool join = conv->groups == 1 && last->dilation == 1 && channels < SHORT_RUN;
    *p = (patches){.window = w, .channels = channels, .taps_per_run = join ? last->kernel : 1};
    int64_t counts[MAX_RANK] = {0}, tap[MAX_RANK] = {0};
    p->runs = 1;
    p->image_size = channels;
    for (int a = w->rank - 1; a >= 0; a--) {
        /* Keeps every offset, even of a tap far out in the padding, from overflowing. */
        if (max_i64(window_extent(&w->axes[a]), w->axes[a].stride) > 1 << 16 ||
            max_i64(w->axes[a].pad_begin, w->axes[a].pad_end) > 1 << 16)
            return declined();
        counts[a] = join && a == w->rank - 1 ? 1 : w->axes[a].kernel;
        p->runs *= counts[a];
        p->strides[a] = p->image_size;
        p->image_size *= w->axes[a].in;
    }
    NEW(r, p->offsets, (size_t)p->runs);
    NEW(r, p->tap_steps, (size_t)(p->runs * w->rank));
    NEW(r, p->zeros, (size_t)(p->taps_per_run * channels));
    for (int64_t run = 0; run < p->runs; run++, next_index(tap, counts, w->rank)) {
        for (int a = 0; a < w->rank; a++) {
            p->tap_steps[run * w->rank + a] = tap[a] * w->axes[a].dilation;
            p->offsets[run] += tap[a] * w->axes[a].dilation * p->strides[a];
        }
    }
    return NULL;
}

/* `corner` is the window's first position along each axis, and `start` its offset in `images`. */
static const float *border_run(const patches *p, const float *images, int64_t start,
                               const int64_t *corner, int64_t run, float *spill) {
    const window *w = p->window;
    const int64_t *steps = p->tap_steps + run * w->rank;
    int last = w->rank - 1;
    for (int a = 0; a < last; a++) {
        if ((uint64_t)(corner[a] + steps[a]) >= (uint64_t)w->axes[a].in)
            return p->zeros;
    }
    int64_t at = corner[last] + steps[last], offset = start + p->offsets[run];
    int64_t begin = max_i64(-at, 0), end = min_i64(p->taps_per_run, w->axes[last].in - at);
    if (begin >= end)
        return p->zeros;
    if (end - begin == p->taps_per_run)
        return images + offset;
    float *copy = spill + run * p->taps_per_run * p->channels;
    memset(copy, 0, (size_t)(p->taps_per_run * p->channels) * sizeof *copy);
    memcpy(copy + begin * p->channels, images + (offset + begin * p->channels),
           (size_t)((end - begin) * p->channels) * sizeof *copy);
    return copy;
}

patch_line patches_line(const patches *p, int64_t index) {
    patch_line line = {.inside = true};
    for (int a = p->window->rank - 2; a >= 0; a--) {
        const window_axis *axis = &p->window->axes[a];
        int64_t corner = line.corner[a] = index % axis->out * axis->stride - axis->pad_begin;
        index /= axis->out;
        line.start += corner * p->strides[a];
        line.inside &= corner >= 0 && corner + window_extent(axis) <= axis->in;
    }
    line.start += index * p->image_size;
    return line;
}

void patches_list(const patches *p, const float *images, int64_t first, int64_t count, int group,
                  const float **rows, float *spill) {
    const window *w = p->window;
    int last = w->rank - 1, place = 0;
    const window_axis *x = &w->axes[last];
    int64_t runs = p->runs, last_inside = x->in - window_extent(x);
    /* One line of the output at a time. */
    for (int64_t done = 0; done < count;) {
        patch_line line = patches_line(p, (first + done) / x->out);
        int64_t *corner = line.corner;
        for (int64_t o = (first + done) % x->out; o < x->out && done < count; o++, done++) {
            corner[last] = o * x->stride - x->pad_begin;
            int64_t at = line.start + corner[last] * p->channels;
            if (line.inside && corner[last] >= 0 && corner[last] <= last_inside) {
                for (int64_t run = 0; run < runs; run++)
                    rows[run * group + place] = images + at + p->offsets[run];
            } else {
                for (int64_t run = 0; run < runs; run++)
                    rows[run * group + place] =
                        border_run(p, images, at, corner, run, spill + done * patches_spill(p));
            }
            if (++place == group) {
                place = 0;
                rows += runs * group;
            }
        }
    }
}
