/* Operators that copy by index. */
#include "graph/ops/axis.h"

static tarn_status *infer_gather(call *c) {
    const shape *data = &c->in[0].shape, *indices = &c->in[1].shape;
    shape *out = &c->out[0].shape;
    TRY(expect_type(&c->in[1], "indices", TYPES_INDEX));
    TRY(resolve_axis(&((axis_params *)c->params)->axis, data->rank));
    TRY(check_rank(data->rank - 1 + indices->rank));
    out->rank = call_axis(c);
    for (int a = 0; a < indices->rank; a++)
        out->dims[out->rank++] = indices->dims[a];
    for (int a = call_axis(c) + 1; a < data->rank; a++)
        out->dims[out->rank++] = data->dims[a];
    return NULL;
}

const op_def gather_ops[] = {
    {"Gather", 1, 2, 2, TYPES_ALL, infer_gather, DEFAULT_AXIS(0)},
    {0},
};
