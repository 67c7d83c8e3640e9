#include "graph/ops/control/sequence.h"

#include "graph/parser.h"

static tarn_status *parse_empty(parser *p, void *type) {
    *(tarn_dtype *)type = attr_dtype(p, "dtype", TARN_FLOAT32);
    return NULL;
}

static tarn_status *parse_split(parser *p, void *params) {
    sequence_axis_params *split = params;
    split->axis = attr_int(p, "axis", 0);
    split->items_lack_it = !attr_int(p, "keepdims", 1) && !parser_has_input(p, 1);
    return NULL;
}

static tarn_status *parse_concat(parser *p, void *params) {
    sequence_axis_params *concat = params;
    attr_require(p, "axis");
    concat->axis = attr_int(p, "axis", 0);
    concat->items_lack_it = attr_flag(p, "new_axis", false);
    return NULL;
}

static tarn_status *parse_optional(parser *p, void *params) {
    tarn_dtype *type = params;
    *type = attr_type(p, "type").type;
    REQUIRE(*type || parser_has_input(p, 0), "it needs an input, or a tensor or sequence type");
    return NULL;
}

#define DYNAMIC .flags = OP_DYNAMIC

const op_def sequence_ops[] = {
    {"SequenceEmpty", 11, 0, 0, 0, NULL, PARAMS(parse_empty, tarn_dtype), DYNAMIC},
    {"SequenceConstruct", 11, 1, VARIADIC, DYNAMIC},
    {"SequenceLength", 11, 1, 1, DYNAMIC},
    {"SequenceAt", 11, 2, 2, DYNAMIC},
    {"SequenceInsert", 11, 2, 3, DYNAMIC},
    {"SequenceErase", 11, 1, 2, DYNAMIC},
    {"SplitToSequence", 11, 1, 2, 0, NULL, PARAMS(parse_split, sequence_axis_params), DYNAMIC},
    {"ConcatFromSequence", 11, 1, 1, 0, NULL, PARAMS(parse_concat, sequence_axis_params), DYNAMIC},
    {"Optional", 15, 0, 1, 0, NULL, PARAMS(parse_optional, tarn_dtype), DYNAMIC},
    {"OptionalHasElement", 15, 0, 1, DYNAMIC},
    {"OptionalGetElement", 15, 1, 1, DYNAMIC},
    {0},
};
