/* Every request but an inference, answered in the JSON of the protocol's HTTP form. */
#ifndef TARN_SERVER_CORE_ANSWERS_H
#define TARN_SERVER_CORE_ANSWERS_H

#include "server/core/service.h"

/* NULL, with the reason in the request. "Not ready" is FAULT_INVALID. */
json_t *answer_request(request *r);

#endif
