#include "graph/ops/ml/features.h"

#include "graph/parser.h"

static tarn_status *expect_per_feature(const call *c, const char *name, int64_t count) {
    TRY(expect_rank(&c->in[0], "the input", 1, MAX_RANK));
    REQUIRE(count == 1 || count == feature_count(&c->in[0]),
            "%s has %" PRId64 " values, for %" PRId64 " features", name, count,
            feature_count(&c->in[0]));
    return NULL;
}

static tarn_status *parse_scaler(parser *p, void *params) {
    scaler_params *s = params;
    TRY(parse_floats(p, "offset", &s->offset));
    TRY(parse_floats(p, "scale", &s->scale));
    REQUIRE(s->scale.count && s->scale.count == s->offset.count,
            "scale has %" PRId64 " values and offset %" PRId64 "; they need the same, at least 1",
            s->scale.count, s->offset.count);
    return NULL;
}

static tarn_status *infer_scaler(call *c) {
    c->out[0].type = TARN_FLOAT32;
    return expect_per_feature(c, "scale", ((const scaler_params *)c->params)->scale.count);
}

static tarn_status *parse_imputer(parser *p, void *params) {
    imputer_params *m = params;
    tensor reals = attr_tensor(p, "imputed_value_floats", TYPE(FLOAT32));
    tensor integers = attr_tensor(p, "imputed_value_int64s", TYPE(INT64));
    bool has_reals = tensor_present(&reals) && tensor_count(&reals);
    REQUIRE(has_reals != (tensor_present(&integers) && tensor_count(&integers)),
            "it needs exactly one of imputed_value_floats and imputed_value_int64s");
    *m = (imputer_params){has_reals ? reals : integers, attr_float(p, "replaced_value_float", 0),
                          attr_int(p, "replaced_value_int64", 0)};
    return NULL;
}

static tarn_status *infer_imputer(call *c) {
    const tensor *replacements = &((const imputer_params *)c->params)->replacements;
    TRY(expect_type(&c->in[0], "the input",
                    dtype_is_float(replacements->type) ? TYPES_FLOAT : TYPES_INDEX));
    return expect_per_feature(c, "the list of imputed values", tensor_count(replacements));
}

static tarn_status *parse_normalizer(parser *p, void *norm) {
    *(row_norm *)norm = (row_norm)attr_choice(p, "norm", "MAX|L1|L2");
    return NULL;
}

static tarn_status *infer_normalizer(call *c) {
    c->out[0].type = TARN_FLOAT32;
    return expect_rank(&c->in[0], "the input", 1, 2);
}

static tarn_status *parse_vocabulary(parser *p, const char *integers, const char *strings,
                                     vocabulary_params *v) {
    TRY(parse_either(p, integers, strings, &v->words));
    return index_labels(p, &v->words, &v->words, &v->index);
}

static tarn_status *parse_one_hot(parser *p, void *params) {
    ((vocabulary_params *)params)->refuses_unknown = !attr_int(p, "zeros", 1);
    return parse_vocabulary(p, "cats_int64s", "cats_strings", params);
}

static tarn_status *infer_one_hot(call *c) {
    const tensor *words = &((const vocabulary_params *)c->params)->words;
    TRY(expect_type(&c->in[0], "the input",
                    words->type == TARN_STRING ? TYPE(STRING) : TYPES_FEATURE));
    shape *out = &c->out[0].shape;
    TRY(check_rank(out->rank + 1));
    out->dims[out->rank++] = tensor_count(words);
    c->out[0].type = TARN_FLOAT32;
    return NULL;
}

/* CategoryMapper and the first LabelEncoder go either way, as the input's type says. */
typedef struct two_way_params {
    label_params chosen; /* the kernel's params; from strings until `infer` */
    label_params from_integers;
} two_way_params;

static tarn_status *make_two_way(parser *p, const tensor *strings, const tensor *integers,
                                 two_way_params *m) {
    TRY(make_encoder(p, strings, integers, &m->chosen));
    return make_encoder(p, integers, strings, &m->from_integers);
}

static tarn_status *parse_category_mapper(parser *p, void *params) {
    tensor strings, integers;
    TRY(parse_vector(p, "cats_strings", TYPE(STRING), ANY_LENGTH, &strings));
    TRY(parse_vector(p, "cats_int64s", TYPE(INT64), tensor_count(&strings), &integers));
    return make_two_way(p, &strings, &integers, params);
}

static tarn_status *parse_first_encoder(parser *p, void *params) {
    tensor strings;
    int64_t *positions;
    TRY(parse_vector(p, "classes_strings", TYPE(STRING), ANY_LENGTH, &strings));
    NEW(parser_region(p), positions, (size_t)tensor_count(&strings));
    for (int64_t i = 0; i < tensor_count(&strings); i++)
        positions[i] = i;
    return make_two_way(p, &strings,
                        &(tensor){TARN_INT64, .shape = strings.shape, .data = positions}, params);
}

static tarn_status *infer_two_way(call *c) {
    two_way_params *m = c->params;
    if (c->in[0].type != TARN_STRING)
        m->chosen = m->from_integers;
    c->out[0].type = m->chosen.fallback.type;
    return NULL;
}

static tarn_status *parse_joiner(parser *p, void *params) {
    tensor *widths = params;
    TRY(parse_vector(p, "inputdimensions", TYPE(INT64), parser_input_count(p), widths));
    for (int64_t i = 0; i < tensor_count(widths); i++)
        TRY(expect_below(tensor_integer(widths, i), "inputdimensions", INT32_MAX));
    return NULL;
}

static tarn_status *infer_joiner(call *c) {
    int64_t width = 0;
    for (int i = 0; i < c->inputs; i++) {
        TRY(expect_type(&c->in[i], "an input", TYPES_FEATURE));
        TRY(expect_rank(&c->in[i], "an input", 1, MAX_RANK));
        REQUIRE(feature_rows(&c->in[i]) == feature_rows(&c->in[0]),
                "input %d has %" PRId64 " rows, and input 0 has %" PRId64, i,
                feature_rows(&c->in[i]), feature_rows(&c->in[0]));
        width += tensor_integer(c->params, i);
    }
    c->out[0].type = TARN_FLOAT32;
    c->out[0].shape = (shape){2, {feature_rows(&c->in[0]), width}};
    return NULL;
}

/* ---- Maps ---- */

static tarn_status *parse_dict_vectorizer(parser *p, void *params) {
    return parse_vocabulary(p, "int64_vocabulary", "string_vocabulary", params);
}

static tarn_status *parse_cast_map(parser *p, void *params) {
    static const tarn_dtype types[] = {TARN_FLOAT32, TARN_STRING, TARN_INT64};
    cast_map_params *m = params;
    *m = (cast_map_params){types[attr_choice(p, "cast_to", "TO_FLOAT|TO_STRING|TO_INT64")],
                           attr_choice(p, "map_form", "DENSE|SPARSE"), attr_int(p, "max_map", 1)};
    REQUIRE(!m->by_key || m->width > 0, "max_map is %" PRId64 "; it must be positive", m->width);
    return NULL;
}

static tarn_status *parse_zip_map(parser *p, void *params) {
    tensor *keys = params;
    TRY(parse_either(p, "classlabels_int64s", "classlabels_strings", keys));
    REQUIRE(tensor_aligned(keys), "classlabels_int64s must be a list of ints");
    return NULL;
}

#define TYPES_CATEGORY (TYPE(STRING) | TYPE(INT64))
#define TWO_WAY(parse) infer_two_way, PARAMS(parse, two_way_params), .engine = "LabelEncoder", ML
#define DYNAMIC .flags = OP_DYNAMIC, ML

const op_def feature_ops[] = {
    {"Scaler", 1, 1, 1, TYPES_FEATURE, infer_scaler, PARAMS(parse_scaler, scaler_params), ML},
    {"Imputer", 1, 1, 1, TYPES_FEATURE, infer_imputer, PARAMS(parse_imputer, imputer_params), ML},
    {"Normalizer", 1, 1, 1, TYPES_FEATURE, infer_normalizer, PARAMS(parse_normalizer, row_norm),
     ML},
    {"OneHotEncoder", 1, 1, 1, TYPES_FEATURE | TYPE(STRING), infer_one_hot,
     PARAMS(parse_one_hot, vocabulary_params), ML},
    {"CategoryMapper", 1, 1, 1, TYPES_CATEGORY, TWO_WAY(parse_category_mapper)},
    {"LabelEncoder", 1, 1, 1, TYPES_CATEGORY, TWO_WAY(parse_first_encoder), .until = 1},
    {"FeatureVectorizer", 1, 1, VARIADIC, TYPES_FEATURE, infer_joiner, PARAMS(parse_joiner, tensor),
     ML},
    {"DictVectorizer", 1, 1, 1, PARAMS(parse_dict_vectorizer, vocabulary_params), DYNAMIC},
    {"CastMap", 1, 1, 1, PARAMS(parse_cast_map, cast_map_params), DYNAMIC},
    {"ZipMap", 1, 1, 1, TYPE(FLOAT32), PARAMS(parse_zip_map, tensor), DYNAMIC},
    {0},
};
