#include "graph/ops/quant/packing.h"

#define TYPES_WORD (TYPE(UINT8) | TYPE(UINT32))

static tarn_status *read_radix(parser *p, packing_params *k) {
    bool has_bits = attr_present(p, "bits"), has_radix = attr_present(p, "radix");
    REQUIRE(has_radix == attr_present(p, "group_size") && has_bits != has_radix,
            "expected either bits, or both radix and group_size");
    int64_t bits = attr_int(p, "bits", 1);
    REQUIRE(bits >= 1 && bits <= 8, "bits is %" PRId64 "; expected 1 to 8", bits);
    k->radix = attr_int(p, "radix", 1 << bits);
    k->group_size = attr_int(p, "group_size", 1);
    REQUIRE(k->radix >= 2 && k->radix <= 256, "radix is %" PRId64 "; expected 2 to 256", k->radix);
    REQUIRE(k->group_size > 0, "group_size is %" PRId64 "; it must be positive", k->group_size);
    return NULL;
}

static tarn_status *parse_unpack(parser *p, void *params) {
    packing_params *k = params;
    k->along.axis = attr_int(p, "axis", -1);
    TRY(read_radix(p, k));
    bool overflow = false;
    k->group_values = 1;
    for (int64_t i = 0; i < k->group_size && !overflow; i++)
        k->group_values = checked_mul(k->group_values, k->radix, &overflow);
    REQUIRE(!overflow, "radix to the power of group_size does not fit in int64");
    while ((k->group_values - 1) >> k->group_bits)
        k->group_bits++;
    return NULL;
}

static tarn_status *parse_pack(parser *p, void *params) {
    packing_params *k = params;
    k->word_type = attr_dtype(p, "output_type", TARN_UINT8);
    TRY(parse_unpack(p, params));
    return expect_type(&(tensor){k->word_type}, "output_type", TYPES_WORD);
}

static shape packed_shape(const packing_params *p, shape codes, tarn_dtype word_type) {
    int64_t *length = &codes.dims[p->along.axis];
    *length = ceil_div(ceil_div(*length, p->group_size) * p->group_bits, dtype_bits(word_type));
    return codes;
}

static tarn_status *infer_pack(call *c) {
    packing_params *p = c->params;
    TRY(resolve_axis(&p->along.axis, c->in[0].shape.rank));
    c->out[0].type = p->word_type;
    c->out[0].shape = packed_shape(p, c->in[0].shape, p->word_type);
    return NULL;
}

static tarn_status *infer_unpack(call *c) {
    packing_params *p = c->params;
    TRY(resolve_axis(&p->along.axis, c->in[0].shape.rank));
    TRY(expect_type(&c->in[1], "count", TYPE(INT64)));
    TRY(expect_scalar(&c->in[1], "count"));
    int64_t count = tensor_integer(&c->in[1], 0);
    REQUIRE(count >= 0, "count is %" PRId64 "; it must not be negative", count);
    c->out[0].type = TARN_UINT8;
    c->out[0].shape.dims[p->along.axis] = count;
    TRY(shape_check(&c->out[0].shape));
    shape words = packed_shape(p, c->out[0].shape, c->in[0].type);
    return expect_shape(&c->in[0], "the packed input", &words);
}

const op_def packing_ops[] = {
    {"Pack", 29, 1, 1, TYPE(UINT8), infer_pack, PARAMS(parse_pack, packing_params)},
    {"Unpack", 29, 2, 2, TYPES_WORD, infer_unpack, PARAMS(parse_unpack, packing_params),
     .value_inputs = INPUT(1)},
    {0},
};
