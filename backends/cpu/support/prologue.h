/* Engine "prologue_conv", which only a pass makes and only a native kernel runs: a pointwise
 * float32 Conv of activation(Concat(parts) * scale + shift). */
#ifndef TARN_BACKENDS_CPU_SUPPORT_PROLOGUE_H
#define TARN_BACKENDS_CPU_SUPPORT_PROLOGUE_H

#include "graph/ops/nn/conv.h"

typedef struct prologue_conv_params {
    conv_params conv;
    unary activation;
    /* The places of inputs. The shift has a value for each channel; the scale too, or else for each
     * channel of each sample. Either may be left out. Input 0 is the first part. */
    int scale, shift, second_part;
} prologue_conv_params;

/* Which input a part is. */
static inline int prologue_part(const prologue_conv_params *p, int part) {
    return part ? p->second_part + part - 1 : 0;
}

#endif
