/* The part of Attention that is the same for every CPU kernel. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ATTENTION_CACHE_H
#define TARN_BACKENDS_CPU_SUPPORT_ATTENTION_CACHE_H

#include "graph/ops/nn/attention.h"

/* Checks nonpad_kv_seqlen, and writes present_key and present_value. */
TARN_MUST_USE tarn_status *attention_update_cache(const call *c);

#endif
