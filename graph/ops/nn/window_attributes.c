#include "graph/ops/nn/window_attributes.h"

static int64_t value_or(const small_list *l, int index, int64_t fallback) {
    return index < l->count ? l->values[index] : fallback;
}

static tarn_status *check_length(const char *name, const small_list *l, int rank, int per_axis) {
    REQUIRE(!l->count || l->count == rank * per_axis, "%s has %d value%s; %d spatial %s %d", name,
            l->count, l->count == 1 ? "" : "s", rank, rank == 1 ? "axis needs" : "axes need",
            rank * per_axis);
    return NULL;
}

tarn_status *parse_window(parser *p, window *w) {
    small_list kernel = attr_list(p, "kernel_shape"), strides = attr_list(p, "strides");
    small_list dilations = attr_list(p, "dilations"), pads = attr_list(p, "pads");
    w->auto_pad = (auto_pad)attr_choice(p, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
    w->has_kernel = kernel.count;
    w->rank = kernel.count      ? kernel.count
              : strides.count   ? strides.count
              : dilations.count ? dilations.count
                                : (pads.count + 1) / 2;
    TRY(check_rank(w->rank + 2));
    TRY(check_length("strides", &strides, w->rank, 1));
    TRY(check_length("dilations", &dilations, w->rank, 1));
    TRY(check_length("pads", &pads, w->rank, 2));
    for (int a = 0; a < MAX_RANK; a++) {
        w->axes[a] = (window_axis){.kernel = value_or(&kernel, a, 1),
                                   .stride = value_or(&strides, a, 1),
                                   .dilation = value_or(&dilations, a, 1),
                                   .pad_begin = a < w->rank ? value_or(&pads, a, 0) : 0,
                                   .pad_end = value_or(&pads, w->rank + a, 0)};
        TRY(window_check(&w->axes[a]));
    }
    return NULL;
}

tarn_status *window_match_input(window *w, const tensor *x) {
    TRY(expect_rank(x, "the input", w->rank ? w->rank + 2 : 3, w->rank ? w->rank + 2 : MAX_RANK));
    w->rank = x->shape.rank - 2;
    return NULL;
}

tarn_status *window_take_kernel(window *w, int axis, const tensor *weight) {
    int64_t length = weight->shape.dims[axis + 2];
    REQUIRE(!w->has_kernel || w->axes[axis].kernel == length,
            "kernel_shape disagrees with the weight's shape %s", shape_format(&weight->shape).text);
    w->axes[axis].kernel = length;
    return window_check(&w->axes[axis]);
}
