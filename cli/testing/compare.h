/* Comparing a result with the expected one. */
#ifndef TARN_CLI_TESTING_COMPARE_H
#define TARN_CLI_TESTING_COMPARE_H

#include <tarn/tarn.h>

typedef struct tolerance {
    double relative, absolute;
} tolerance;

/* Fails with the first difference. Types and shapes must be equal, as must integers, bools and
 * strings. Other numbers may differ by absolute + relative * |expected|; NaN matches NaN. */
bool compare_values(const tarn_value *actual, const tarn_value *expected, tolerance limit);

#endif
