/* How far one value is from another, measured against the size of the whole. */
#ifndef TARN_CLI_TESTING_DIFFERENCE_H
#define TARN_CLI_TESTING_DIFFERENCE_H

#include <tarn/tarn.h>

#include "cli/testing/compare.h"

typedef struct difference {
    bool matters;
    /* The largest of any element, and that over the largest finite number expected. Infinite if the
     * shapes, a NaN or a text differ. */
    double absolute, relative;
    char *text; /* for people; the caller frees it */
} difference;

/* The relative error that rounding to this type usually leads to, over a whole model. */
double usual_rtol(tarn_dtype type);

/* Numbers matter past atol + rtol * the largest expected. Integers of over 8 bits, bools and
 * strings must be equal. */
difference measure_difference(const tarn_value *actual, const tarn_value *expected,
                              tolerance limit);

#endif
