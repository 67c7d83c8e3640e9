/* The operator table. A row says how to read an operator and what it produces; kernels are
 * elsewhere. Any file under graph/ops that defines `const op_def NAME[]` joins the table. */
#ifndef TARN_GRAPH_OP_H
#define TARN_GRAPH_OP_H

#include "base/tensor.h"
#include "graph/unary.h"

enum { NEWEST_OPSET = 29, VARIADIC = -1, STACK_OF_OUTPUT = -1 };

#define INPUT(index) ((uint32_t)1 << (index))

enum op_flags {
    /* Its outputs' shapes depend on data, or it handles values that are not tensors. It has no
     * `infer`, ends a segment, and its kernel has `evaluate`. */
    OP_DYNAMIC = 1,
    /* Equal inputs may give different outputs, so it is never folded. */
    OP_RANDOM = 2,
    OP_OPTIONAL_OUTPUTS = 4, /* even the first output may be left out */
    /* What passes may fuse into it, and all its engine's kernels therefore apply. */
    OP_FUSES_ACTIVATION = 8,
    OP_FUSES_SUMS = 16,
    /* 16-bit floats may be given to it as float32: always, or if they were computed that way. */
    OP_WIDENS = 32,
    OP_FOLLOWS_WIDENED = 64,
    OP_HAS_COLUMNS = 128, /* its bias runs along the last axis, not along axis 1 */
    OP_FUSES = OP_FUSES_ACTIVATION | OP_FUSES_SUMS,
};

typedef struct op_def op_def;
typedef struct parser parser;
typedef struct node node;

/* What passes have moved into a node: output = activation(result + bias + residual). The two
 * operands are inputs that follow the operator's own. These are their places, or 0 for none. */
typedef struct fusion {
    int bias;
    int residual;
    unary activation;
} fusion;

/* One use of an operator on concrete tensors. Unless the operator is variadic, the arrays have its
 * full length, and what the node leaves out is not tensor_present. */
typedef struct call {
    const op_def *op;
    void *params;
    tensor *in;
    tensor *out;
    int inputs;
    int outputs;
    fusion fused;
    /* `infer` sets this to a constant text, as for parser_tolerate, and the user is warned. */
    const char *tolerated;
} call;

/* For an operand that only some of an engine's operators have. Past the end, it is not present. */
const tensor *call_input(const call *c, int index);
const tensor *call_output(const call *c, int index);

/* The operator's own bias, or the one that was fused. Like the residual, it may be not present. */
const tensor *call_bias(const call *c);
const tensor *call_residual(const call *c);

/* The residual as a set of inputs, which may be empty. */
static inline uint32_t call_residual_input(const call *c) {
    return c->fused.residual ? INPUT(c->fused.residual) : 0;
}

/* Says whether a node treats each sample on its own, given that every variable input and every
 * output has the `batch` as its axis 0. If so, it also sets the params for `samples` of them. */
typedef bool sample_rule(const node *n, int64_t batch, int64_t samples);

/* The rule of an operator whose params do not mention the batch, and that has one operand. */
sample_rule samples_of_one_operand;

/* Whether every output is empty or left out, so that no kernel need run. */
bool call_writes_nothing(const call *c);

struct op_def {
    const char *name;
    int since;
    int min_inputs;
    int max_inputs;
    type_set types; /* of input 0; 0 for no check */
    /* Checks the inputs and sets each output's type and shape, which start as copies of input 0's.
     * The caller checks the sizes. It may resolve `params`, its own shallow copy, for these shapes.
     * Only value_inputs have data. */
    tarn_status *(*infer)(call *c);
    /* Fills zeroed params from attributes, folding away the differences between opsets. */
    tarn_status *(*parse)(parser *p, void *params);
    size_t params_size;
    const char *engine;         /* which kernels run it; default: its name */
    int variant;                /* tells apart the operators that share code */
    int max_outputs;            /* default 1 */
    uint32_t value_inputs;      /* those whose data `infer` reads */
    uint32_t shape_only_inputs; /* those whose data nothing reads */
    /* Those that nothing reads while planning, except to pack them. They may be gone afterwards. */
    uint32_t weight_inputs;
    int bias_input;            /* of a layer that has one */
    sample_rule *take_samples; /* default: it needs the whole batch */
    unsigned flags;
    int until;          /* the last opset of this row; default: no end */
    const char *domain; /* default "" */
    /* For each of the first outputs: 1 + the input that it is a changed or longer copy of, or 0.
     * Every kernel then allows the two to be the same memory, and writes only what is new. */
    uint8_t updates[3];
    /* Where its kernels find an input, or STACK_OF_OUTPUT, if they take any strides; else NULL. */
    struct matrix_stack *(*stack_of)(void *params, int input);
};

/* For a row: the parse function and its params type. */
#define PARAMS(function, type) .parse = (function), .params_size = sizeof(type)

/* "" for the default domain. */
static inline const char *op_domain(const op_def *op) {
    return op->domain ? op->domain : "";
}

/* 0 for a domain that has no operator here. */
int newest_opset(const char *domain);

/* The operator's first row, whatever the opset; NULL if it has none. */
const op_def *op_find_first(const char *domain, const char *name);

/* Whether its `parse` always replaces it with other nodes: see graph/expand.h. */
static inline bool op_always_expands(const op_def *op) {
    return !op->infer && !(op->flags & OP_DYNAMIC);
}

/* NULL if unsupported. */
const op_def *op_find(const char *domain, const char *name, int64_t opset);

/* Row `index` of the whole table; NULL past the end. */
const op_def *op_at(size_t index);

static inline const char *op_engine(const op_def *op) {
    return op->engine ? op->engine : op->name;
}

bool op_has_engine(const op_def *op, const char *engine);

static inline bool input_in(int index, uint32_t set) {
    return index < 32 && (set & INPUT(index));
}

/* ---- For `infer`. An input that is left out passes each check. ---- */

/* For an operator whose outputs are like input 0. */
tarn_status *infer_same(call *c);

TARN_MUST_USE tarn_status *expect_type(const tensor *t, const char *what, type_set types);
TARN_MUST_USE tarn_status *expect_same_type(const tensor *t, const char *what, const tensor *like);
TARN_MUST_USE tarn_status *expect_rank(const tensor *t, const char *what, int least, int most);
TARN_MUST_USE tarn_status *expect_shape(const tensor *t, const char *what, const shape *s);
TARN_MUST_USE tarn_status *expect_vector(const tensor *t, const char *what, int64_t length);
TARN_MUST_USE tarn_status *expect_scalar(const tensor *t, const char *what);
TARN_MUST_USE tarn_status *expect_broadcast(const tensor *t, const char *what, const shape *to);

/* The values of a short int32 or int64 list; none if it is left out. */
typedef struct small_list {
    int count;
    int64_t values[2 * MAX_RANK];
} small_list;

TARN_MUST_USE tarn_status *read_list(const tensor *t, const char *what, small_list *result);

/* Reads a list as a checked shape. */
TARN_MUST_USE tarn_status *read_shape(const tensor *t, const char *what, shape *result);

/* Makes distinct axes non-negative. `mask` may be NULL. */
TARN_MUST_USE tarn_status *resolve_axes(small_list *axes, int rank, uint32_t *mask);

/* Reads a list, and resolves it as axes. */
TARN_MUST_USE tarn_status *read_axes(const tensor *t, int rank, small_list *axes, uint32_t *mask);

#endif
