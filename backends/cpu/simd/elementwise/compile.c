/* Writes each term of a formula as the loops that exist for its types. */
#include "backends/cpu/simd/elementwise/program.h"
#include "backends/cpu/simd/spans.h"

#include <math.h>

/* Once memory has run out, every function gives `nothing`. */
typedef struct compiler {
    region *memory;
    const call *call;
    program *program;
    tarn_status *status;
    slot nothing;
} compiler;

/* A slot, as elements of a type that is as wide as its own. */
typedef struct expression {
    slot *slot;
    tarn_dtype type;
    bool may_exceed_one; /* a caller's bool may be any byte */
} expression;

static void *add_to(compiler *c, list *l, size_t size) {
    void *item = c->status ? NULL : region_alloc(c->memory, 1, size);
    if (!c->status)
        c->status = item ? list_append(c->memory, l, item) : out_of_memory();
    return c->status ? NULL : item;
}

static expression new_slot(compiler *c, tarn_dtype type, int input) {
    slot *s = add_to(c, &c->program->slots, sizeof *s);
    s = s ? s : &c->nothing;
    *s = (slot){type, input, .index = (int)c->program->slots.count - 1};
    return (expression){s, type, input >= 0 && type == TARN_BOOL};
}

static expression constant(compiler *c, tarn_dtype type, double x) {
    expression e = new_slot(c, type, -1);
    e.slot->is_constant = true;
    store_real(type, e.slot->constant, 0, x);
    return e;
}

static expression emit(compiler *c, tarn_dtype type, int cost, instruction written) {
    expression e = new_slot(c, type, -1);
    instruction *added = add_to(c, &c->program->instructions, sizeof *added);
    if (!added)
        return e;
    *added = written;
    added->out = e.slot;
    c->program->cost += cost;
    slot *read[] = {written.x, written.y, written.z};
    for (size_t i = 0; i < COUNT_OF(read) && read[i]; i++)
        read[i]->last_reader = added;
    return e;
}

static expression cast(compiler *c, expression x, tarn_dtype to) {
    while (x.type != to) {
        tarn_dtype reached;
        element_loop *loop = SIMD(cast_loop)(x.type, to, &reached);
        if (loop && (x.type != TARN_BOOL || x.may_exceed_one))
            x = emit(c, reached, 1, (instruction){loop, .x = x.slot});
        x.type = reached;
    }
    return x;
}

static expression apply(compiler *c, int function, expression x, expression y) {
    bool tests =
        function == BINARY_Equal || function == BINARY_Less || function == BINARY_LessOrEqual;
    bool slow = function == BINARY_Pow || function == BINARY_Remainder ||
                (function == BINARY_Div && !dtype_is_float(x.type));
    return emit(c, tests ? TARN_BOOL : x.type, slow ? 16 : 1,
                (instruction){SIMD(binary_loop)(function, x.type), .x = x.slot, y.slot});
}

static expression choose(compiler *c, expression condition, expression x, expression y) {
    expression e =
        emit(c, x.type, 1,
             (instruction){SIMD(choice_loop)(x.type), .x = x.slot, y.slot, condition.slot});
    e.may_exceed_one = x.may_exceed_one || y.may_exceed_one;
    return e;
}

static expression clamp(compiler *c, expression x, expression low, expression high) {
    return emit(
        c, x.type, 1,
        (instruction){SIMD(binary_loop)(BINARY_Clamp, x.type), .x = x.slot, low.slot, high.slot});
}

/* The end of the type's range, where Clip has no bound. */
static expression bound_or_end(compiler *c, const expression *given, tarn_dtype type, bool upper) {
    if (given)
        return cast(c, *given, type);
    expression end = constant(c, type, upper ? INFINITY : -INFINITY);
    bool is_signed = dtype_in(type, TYPES_SIGNED);
    uint64_t highest = UINT64_MAX >> (64 - dtype_bits(type) + is_signed);
    if (!dtype_is_float(type))
        store_integer(type, end.slot->constant, 0, (int64_t)(upper ? highest : ~highest));
    return end;
}

static expression function_of(compiler *c, const unary *u, expression x, tarn_dtype result) {
    if (u->function == UNARY_None || (u->function == UNARY_Abs && dtype_in(x.type, TYPES_UNSIGNED)))
        return x;
    if (u->function == UNARY_Clip && x.type != TARN_FLOAT32)
        return clamp(c, x, constant(c, x.type, u->a), constant(c, x.type, u->b));
    element_loop *loop = SIMD(unary_loop)(u, x.type);
    if (!loop)
        return cast(c, function_of(c, u, cast(c, x, TARN_FLOAT64), TARN_FLOAT64), result);
    int cost = dtype_is_float(x.type) ? SIMD(unary_cost)(u) : 1;
    return emit(c, result, cost ? cost : 8, (instruction){loop, *u, .x = x.slot});
}

static expression divide_integers(compiler *c, expression x, expression y) {
    tarn_dtype wide = tarn_dtype_size(x.type) < 4 ? TARN_INT32
                      : x.type == TARN_UINT32     ? TARN_UINT64
                                                  : x.type;
    expression dividend = cast(c, x, wide);
    return cast(c, apply(c, BINARY_Div, dividend, cast(c, y, wide)), x.type);
}

static expression remainder_of(compiler *c, expression x, expression y) {
    if (dtype_is_float(x.type))
        return apply(c, BINARY_Remainder, x, y);
    return apply(c, BINARY_Sub, x, apply(c, BINARY_Mul, divide_integers(c, x, y), y));
}

/* NaN unless it is one number for the whole plan. */
static double known_value(const compiler *c, expression e) {
    const tensor *t = e.slot->input >= 0 ? &c->call->in[e.slot->input] : NULL;
    return t && t->type == e.type && t->constancy != VARIABLE && tensor_count(t) == 1
               ? tensor_real(t, 0)
               : NAN;
}

static expression power(compiler *c, expression x, expression y) {
    double exponent = known_value(c, y);
    bool real = dtype_is_float(x.type), real_exponent = dtype_is_float(y.type);
    if (exponent == 1 && (real || !real_exponent))
        return x;
    if ((exponent == 2 || exponent == 3 || exponent == 4) && (real || !real_exponent)) {
        expression square = apply(c, BINARY_Mul, x, x);
        return exponent == 2 ? square : apply(c, BINARY_Mul, square, exponent == 3 ? x : square);
    }
    if (real && (fabs(exponent) == 0.5 || exponent == -1)) {
        x = exponent == -1 ? x : apply(c, BINARY_PowerHalf, x, x);
        return exponent > 0 ? x : function_of(c, &(unary){UNARY_Reciprocal}, x, x.type);
    }
    tarn_dtype common = real && x.type == y.type           ? x.type
                        : real || real_exponent            ? TARN_FLOAT64
                        : dtype_in(y.type, TYPES_UNSIGNED) ? TARN_UINT64
                                                           : TARN_INT64;
    return cast(c, apply(c, BINARY_Pow, cast(c, x, common), cast(c, y, common)), x.type);
}

static expression combine(compiler *c, binary_function f, expression x, expression y) {
    bool real = dtype_is_float(x.type), is_unsigned = dtype_in(x.type, TYPES_UNSIGNED);
    switch (f) {
    case BINARY_Greater:
        return apply(c, BINARY_Less, y, x);
    case BINARY_GreaterOrEqual:
        return apply(c, BINARY_LessOrEqual, y, x);
    case BINARY_Div:
        return real ? apply(c, f, x, y) : divide_integers(c, x, y);
    case BINARY_Remainder:
        return remainder_of(c, x, y);
    case BINARY_Mod:
        x = remainder_of(c, x, y);
        return is_unsigned ? x : apply(c, BINARY_Floored, x, y);
    case BINARY_Pow:
        return power(c, x, y);
    case BINARY_PRelu:
        if (real)
            return apply(c, f, x, y);
        return choose(c, apply(c, BINARY_Less, x, constant(c, x.type, 0)),
                      apply(c, BINARY_Mul, x, y), x);
    default:
        return apply(c, f, x, y);
    }
}

/* `known` holds the inputs, and the terms in reverse before them. */
static expression compile_term(compiler *c, const term *t, const expression *known) {
    const int *at = t->operands;
    expression x = known[at[0]];
    switch (t->kind) {
    case TERM_UNARY:
        return function_of(c, t->params, x, t->type);
    case TERM_GATED:
        return apply(c, BINARY_Mul, function_of(c, t->params, x, t->type), known[at[1]]);
    case TERM_CAST:
        return cast(c, x, t->type);
    case TERM_WHERE:
        return choose(c, x, known[at[1]], known[at[2]]);
    case TERM_CLIP:
        return clamp(c, x,
                     bound_or_end(c, at[1] == NO_OPERAND ? NULL : &known[at[1]], x.type, false),
                     bound_or_end(c, at[2] == NO_OPERAND ? NULL : &known[at[2]], x.type, true));
    default:
        break;
    }
    const broadcast_params *p = t->params;
    for (int i = 1; i < t->count; i++)
        x = combine(c, p->function, x, known[at[i]]);
    return p->mean ? apply(c, BINARY_Div, x, constant(c, x.type, t->count)) : x;
}

/* Joins neighbours of which the first serves only the second, which saves a pass. */
static void pair_instructions(list *all) {
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        instruction *now = all->items[i], *before = kept ? all->items[kept - 1] : NULL;
        bool feeds_x = before && now->x == before->out;
        element_loop *both = before && before->out->last_reader == now && now->x != now->y
                                 ? SIMD(paired_loop)(before->loop, now->loop, feeds_x)
                                 : NULL;
        if (both) {
            before->out->last_reader = NULL;
            *now = (instruction){both, .out = now->out, before->x, before->y,
                                 feeds_x ? now->y : now->x};
            now->x->last_reader = now->x->last_reader == before ? now : now->x->last_reader;
            now->y->last_reader = now->y->last_reader == before ? now : now->y->last_reader;
            kept--;
        }
        all->items[kept++] = now;
    }
    all->count = kept;
}

/* A result takes the room of one that is no longer needed. Inputs and constants keep theirs. */
static tarn_status *assign_rooms(region *memory, program *p) {
    int *vacant, vacancies = 0;
    NEW(memory, vacant, p->slots.count);
    for (size_t i = 0; i < p->slots.count; i++) {
        slot *s = p->slots.items[i];
        if (s->input >= 0 || s->is_constant)
            s->room = p->rooms++;
    }
    for (size_t i = 0; i + 1 < p->instructions.count; i++) {
        instruction *now = p->instructions.items[i];
        now->out->room = vacancies ? vacant[--vacancies] : p->rooms++;
        slot *read[] = {now->x, now->y == now->x ? NULL : now->y,
                        now->z == now->x || now->z == now->y ? NULL : now->z};
        for (size_t k = 0; k < COUNT_OF(read); k++) {
            if (read[k] && read[k]->last_reader == now && read[k]->input < 0 &&
                !read[k]->is_constant)
                vacant[vacancies++] = read[k]->room;
        }
    }
    return NULL;
}

tarn_status *SIMD(compile_formula)(region *memory, const formula *f, const call *given,
                                   program *p) {
    compiler c = {memory, given, p};
    expression *known;
    NEW(memory, known, (size_t)(f->count + given->inputs));
    known += f->count;
    for (int i = 0; i < given->inputs; i++) {
        if (tensor_present(&given->in[i]) && !input_in(i, given->op->shape_only_inputs))
            known[i] = new_slot(&c, given->in[i].type, i);
    }
    for (int i = 0; i < f->count; i++)
        known[~i] = compile_term(&c, &f->terms[i], known);
    expression result = known[-f->count];
    size_t count = p->instructions.count;
    /* The result is an operand as it stands, and choosing between it and itself copies it. */
    if (!count || ((instruction *)p->instructions.items[count - 1])->out != result.slot)
        choose(&c, constant(&c, TARN_BOOL, 1), result, result);
    TRY(c.status);
    pair_instructions(&p->instructions);
    return assign_rooms(memory, p);
}
