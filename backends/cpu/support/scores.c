#include "backends/cpu/support/scores.h"

#include <string.h>

static void softmax(double *scores, int64_t count, bool keep_zeros) {
    double most = -INFINITY, sum = 0;
    for (int64_t t = 0; t < count; t++)
        most = scores[t] > most && !(keep_zeros && scores[t] == 0) ? scores[t] : most;
    for (int64_t t = 0; t < count; t++) {
        scores[t] = keep_zeros && scores[t] == 0 ? 0 : exp(scores[t] - most);
        sum += scores[t];
    }
    for (int64_t t = 0; sum != 0 && t < count; t++)
        scores[t] /= sum;
}

/* The normal distribution's quantile, by bisection. */
static double probit(double probability) {
    if (!(probability > 0 && probability < 1))
        return probability == 0 ? -INFINITY : probability == 1 ? INFINITY : NAN;
    double x = 0;
    for (int halving = 0; halving < 56; halving++) {
        double below = erfc(-x / M_SQRT2) / 2;
        x += ldexp(20, -halving) * ((below < probability) - (below > probability));
    }
    return x;
}

static void transform(score_transform how, double *scores, int64_t count) {
    if (how == SCORE_SOFTMAX || how == SCORE_SOFTMAX_ZERO)
        softmax(scores, count, how == SCORE_SOFTMAX_ZERO);
    for (int64_t t = 0; how == SCORE_LOGISTIC && t < count; t++)
        scores[t] = 1 / (1 + exp(-scores[t]));
    for (int64_t t = 0; how == SCORE_PROBIT && t < count; t++)
        scores[t] = probit(scores[t]);
}

/* Scores are compared as the float32 that the user sees, so that a tie stays one: 250 votes of a
 * rounded 1/500 are not above a half. */
static int64_t pick(const scoring *s, const double *scores, bool needs_vote) {
    if (s->by_threshold)
        return (float)scores[s->decider] > s->threshold;
    int64_t best = -1;
    float most = 0;
    for (int64_t t = 0; t < s->count; t++) {
        bool stands = !needs_vote || scores[t] != 0 || !signbit(scores[t]);
        if (stands && best < 0)
            most = (float)scores[best = t];
        /* Without a branch, which would be a guess. */
        best += (t - best) * (stands & ((float)scores[t] > most));
        most = stands && (float)scores[t] > most ? (float)scores[t] : most;
    }
    return max_i64(best, 0);
}

int64_t scores_pick(const scoring *s, const double *scores) {
    return pick(s, scores, false);
}

void scores_write(const scoring *s, const call *c, int64_t row, double *scores, int64_t label) {
    bool classifies = tensor_present(&s->labels);
    if (classifies && tensor_present(&c->out[0]))
        memcpy(tensor_at(&c->out[0], row), tensor_at(&s->labels, label),
               tarn_dtype_size(s->labels.type));
    if (!tensor_present(&c->out[classifies]))
        return;
    if (s->pairing) {
        scores[1] = scores[0];
        scores[0] = (s->pairing == PAIR_COMPLEMENT) - scores[1];
    }
    int64_t width = scoring_width(s);
    transform(s->transform, scores, width);
    store_reals(tensor_strip(&c->out[classifies], row * width, 1), scores, width);
}

void votes_write(const call *c, int64_t row, double *totals) {
    const tree_params *p = c->params;
    const scoring *s = &p->scoring;
    int64_t bases = tensor_present(&p->base) ? tensor_count(&p->base) : 0;
    for (int64_t t = 0; t < s->count; t++) {
        if (p->aggregate == LEAVES_AVERAGE && p->tree_count)
            totals[t] /= (double)p->tree_count;
        if (p->aggregate > LEAVES_SUM && isnan(totals[t]))
            totals[t] = 0;
        if (t < bases)
            totals[t] += tensor_real(&p->base, t) + 0.0;
    }
    /* A class with neither a vote nor a base value scores 0, but cannot win. */
    int64_t label = tensor_present(&s->labels) ? pick(s, totals, true) : 0;
    for (int64_t t = 0; t < s->count; t++)
        totals[t] += 0.0;
    scores_write(s, c, row, totals, label);
}
