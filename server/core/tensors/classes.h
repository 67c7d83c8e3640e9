/* Triton's classification extension. */
#ifndef TARN_SERVER_CORE_TENSORS_CLASSES_H
#define TARN_SERVER_CORE_TENSORS_CLASSES_H

#include "server/core/tensors/binary.h"

/* Makes strings "score:index" or "score:index:label" for the `wanted` highest scores of each row.
 * With ANY for `rows`, all the scores are one row, and the result is a vector. `form` needs only
 * its account and its place. */
bool rank_classes(const tarn_value *scores, int64_t rows, uint64_t wanted, const labels *names,
                  tensor_form *form, dim_list *shape, problem *why);

#endif
