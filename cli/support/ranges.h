/* What numbers a value holds. */
#ifndef TARN_CLI_SUPPORT_RANGES_H
#define TARN_CLI_SUPPORT_RANGES_H

#include <tarn/tarn.h>

typedef struct range {
    size_t numbers, nans; /* infinities are numbers */
    double low, high, sum;
} range;

/* Over a tensor of real numbers, or all those in a container. Anything else has none. */
range range_of(const tarn_value *value);

/* "  min 0  max 1  mean 0.5  2 NaN", or as much of that as applies. The caller frees it. */
char *range_text(range r);

#endif
