/* Inverse, which ONNX Runtime's additions to PyTorch's exporter write for torch.inverse. */
#include "graph/op.h"

static tarn_status *infer_inverse(call *c) {
    const shape *s = &c->in[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    REQUIRE(s->dims[s->rank - 1] == s->dims[s->rank - 2],
            "the input has shape %s; its matrices must be square", shape_format(s).text);
    return NULL;
}

const op_def microsoft_inverse_ops[] = {
    {"Inverse", 1, 1, 1, TYPES_FLOAT, infer_inverse, .domain = "com.microsoft"},
    {0},
};
