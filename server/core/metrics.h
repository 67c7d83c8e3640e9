/* The counters as Prometheus text: ours, and those that Triton's dashboards read. */
#ifndef TARN_SERVER_CORE_METRICS_H
#define TARN_SERVER_CORE_METRICS_H

#include "server/core/service.h"

void metrics_write(service *s, buffer *out);

#endif
