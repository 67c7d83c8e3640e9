/* The headers that start an answer, and those that end it. */
#ifndef TARN_SERVER_GRPC_STATUS_H
#define TARN_SERVER_GRPC_STATUS_H

#include <nghttp2/nghttp2.h>

#include "server/core/service.h"

/* Starts an answer whose body comes from `source`. */
void send_headers(nghttp2_session *session, int32_t stream, const nghttp2_data_provider *source);

/* `alone` is for an answer that has not started. */
void send_status(service *s, nghttp2_session *session, int32_t stream, const problem *outcome,
                 bool alone);

#endif
