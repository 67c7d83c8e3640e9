#include "backends/cpu/support/routing.h"

#include <math.h>

/* Turns scores into exponentials, and gives their sum. */
static double exponentiate(double *scores, int64_t count) {
    double highest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        highest = fmax(highest, scores[i]);
    for (int64_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - highest);
    return sum;
}

/* Among equals the last, as in ONNX Runtime. Those already taken are negative. */
static int64_t best_expert(const double *shares, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        best = shares[i] >= shares[best] ? i : best;
    return best;
}

void route_token(const call *c, int64_t token, double *room, route *routes) {
    const experts_params *p = c->params;
    const tensor *given = call_input(c, EXPERTS_SHARES);
    load_reals(tensor_strip(&c->in[EXPERTS_SCORES], token * p->experts, 1), room, p->experts);
    double all = exponentiate(room, p->experts), taken = 0;
    for (int64_t k = 0; k < p->chosen; k++) {
        int64_t expert = best_expert(room, p->experts);
        routes[k] =
            (route){expert, tensor_present(given) ? tensor_real(given, token * p->experts + expert)
                                                  : room[expert]};
        taken += routes[k].share;
        room[expert] = -1;
    }
    double total = p->normalised && !isnan(all) ? taken : all;
    if (tensor_present(given))
        total = p->normalised && taken != 0 ? taken : 1;
    for (int64_t k = 0; k < p->chosen; k++)
        routes[k].share /= total;
}

block_weights expert_weights(const call *c, int input) {
    static const tensor none;
    const tensor *codes = &c->in[input], *zeros = call_input(c, input + EXPERTS_ZEROS);
    block_format format =
        ((const experts_params *)c->params)->formats[input == EXPERTS_SECOND_LAYER];
    if (!format.bits)
        return (block_weights){{.depth = codes->shape.dims[2]}, codes};
    return (block_weights){format, codes, codes + EXPERTS_SCALES,
                           zeros,  &none, zeros->shape.rank == 2 ? codes->shape.dims[1] : 0};
}
