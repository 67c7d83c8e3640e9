#include "graph/ops/math/einsum.h"

#include "graph/parser.h"

#include <string.h>

/* Reads up to a comma, an arrow or the end. Counts each letter in `uses`. */
static tarn_status *parse_term(const char **text, einsum_term *t, int *uses) {
    const char *at = *text;
    *t = (einsum_term){.ellipsis_at = -1};
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        bool upper = *at >= 'A' && *at <= 'Z', lower = *at >= 'a' && *at <= 'z';
        if (upper || lower) {
            TRY(check_rank(t->letters + 1));
            int label = MAX_RANK + (upper ? *at - 'A' : 26 + *at - 'a');
            t->labels[t->letters++] = (uint8_t)label;
            uses[label]++;
        } else if (!strncmp(at, "...", 3) && t->ellipsis_at < 0) {
            t->ellipsis_at = t->letters;
            at += 2;
        } else {
            REQUIRE(*at == ' ', "a term of the equation may hold only letters and one \"...\"");
        }
    }
    *text = at;
    return NULL;
}

static tarn_status *parse_einsum(parser *p, void *params) {
    einsum_params *e = params;
    attr_require(p, "equation");
    const char *text = attr_string(p, "equation", "");
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == ',';
    NEW(parser_region(p), e->inputs, most);
    int uses[EINSUM_LABELS] = {0}, output_uses[EINSUM_LABELS] = {0};
    TRY(parse_term(&text, &e->inputs[e->input_count++], uses));
    while (*text == ',') {
        text++;
        TRY(parse_term(&text, &e->inputs[e->input_count++], uses));
    }
    bool implicit = !*text;
    if (!implicit) {
        text += strlen("->");
        TRY(parse_term(&text, &e->output, output_uses));
        REQUIRE(!*text, "the equation has more than one output");
    }
    for (int label = MAX_RANK; label < EINSUM_LABELS; label++) {
        REQUIRE(output_uses[label] <= (uses[label] > 0),
                "the equation's output has a letter twice, or one that no input has");
        if (implicit && uses[label] == 1) {
            TRY(check_rank(e->output.letters + 1));
            e->output.labels[e->output.letters++] = (uint8_t)label;
        }
    }
    return NULL;
}

static tarn_status *measure_input(einsum_params *p, int index, const shape *s) {
    const einsum_term *t = &p->inputs[index];
    REQUIRE(t->ellipsis_at < 0 ? s->rank == t->letters : s->rank >= t->letters,
            "input %d has shape %s, but its term has %d letters", index, shape_format(s).text,
            t->letters);
    label_set seen = 0;
    int64_t own[EINSUM_LABELS];
    for (int a = 0; a < s->rank; a++) {
        int label = einsum_label(t, s->rank, a);
        int64_t length = s->dims[a], *known = &p->lengths[label];
        /* Length 1 broadcasts between inputs, but a diagonal must be square. */
        REQUIRE(seen >> label & 1 ? own[label] == length
                                  : *known == length || *known == 1 || length == 1,
                "input %d has shape %s, but another axis labelled like its axis %d has length "
                "%" PRId64,
                index, shape_format(s).text, a, seen >> label & 1 ? own[label] : *known);
        seen |= (label_set)1 << label;
        own[label] = length;
        if (length != 1)
            *known = length;
    }
    return NULL;
}

static tarn_status *infer_einsum(call *c) {
    einsum_params *p = c->params;
    REQUIRE(p->input_count == c->inputs, "the equation has %d terms for %d inputs", p->input_count,
            c->inputs);
    for (int label = 0; label < EINSUM_LABELS; label++)
        p->lengths[label] = 1;
    int64_t covered = 0;
    for (int i = 0; i < c->inputs; i++) {
        TRY(expect_same_type(&c->in[i], "an input", &c->in[0]));
        TRY(measure_input(p, i, &c->in[i].shape));
        covered = max_i64(covered, c->in[i].shape.rank - p->inputs[i].letters);
    }
    int64_t rank = p->output.letters + (p->output.ellipsis_at < 0 ? 0 : covered);
    TRY(check_rank(rank));
    shape *out = &c->out[0].shape;
    out->rank = (int)rank;
    for (int a = 0; a < out->rank; a++)
        out->dims[a] = p->lengths[einsum_label(&p->output, out->rank, a)];
    return NULL;
}

const op_def einsum_ops[] = {
    {"Einsum", 12, 1, VARIADIC, TYPES_NUMBER, infer_einsum, PARAMS(parse_einsum, einsum_params),
     .flags = OP_WIDENS},
    {0},
};
