#include "backends/cpu/support/formula.h"

#include "graph/ops/math/broadcast.h"

/* Only Cast and Where take 16-bit floats: for the others, the planner has widened them. */
static bool has_types(const call *c, type_set types) {
    for (int i = 0; i < c->inputs; i++) {
        if (tensor_present(&c->in[i]) && !dtype_in(c->in[i].type, types))
            return false;
    }
    return dtype_in(c->out[0].type, types);
}

/* An integer's Shrink goes through float64, which must hold it. */
static bool is_exact(const call *c) {
    return ((const unary *)c->params)->function != UNARY_Shrink || dtype_is_float(c->in[0].type) ||
           dtype_bits(c->in[0].type) < 64;
}

term_kind term_kind_of(const call *c) {
    const type_set stored = TYPES_NUMBER | TYPE(BOOL);
    if (op_has_engine(c->op, "cast"))
        return has_types(c, stored) ? TERM_CAST : TERM_NONE;
    if (op_has_engine(c->op, "Where"))
        return has_types(c, stored) ? TERM_WHERE : TERM_NONE;
    term_kind kind = op_has_engine(c->op, "unary")       ? TERM_UNARY
                     : op_has_engine(c->op, "gated")     ? TERM_GATED
                     : op_has_engine(c->op, "broadcast") ? TERM_BINARY
                     : op_has_engine(c->op, "Clip")      ? TERM_CLIP
                                                         : TERM_NONE;
    if ((kind == TERM_UNARY && !is_exact(c)) ||
        (kind == TERM_BINARY && ((const broadcast_params *)c->params)->trailing_ones))
        return TERM_NONE;
    return kind && has_types(c, stored & ~TYPES_HALF) ? kind : TERM_NONE;
}
