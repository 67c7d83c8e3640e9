/* Running requests, alone or joined along their first dimension. */
#ifndef TARN_SERVER_CORE_BATCH_H
#define TARN_SERVER_CORE_BATCH_H

#include "server/core/request.h"

/* For two requests with rows: whether they differ only in those. */
bool batch_matches(const request *a, const request *b);

/* Gives each request of the list its outputs or its failure. */
void batch_run(request *first);

#endif
