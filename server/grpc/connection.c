#include "server/grpc/connection.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_STREAMS = 128,
    /* A picture fits in half, and so arrives without a word from us. */
    STREAM_WINDOW = 2 << 20,
    CONNECTION_WINDOW = 16 << 20,
    MAX_FRAME = 256 << 10,
};

static call *call_of(nghttp2_session *session, int32_t stream) {
    return nghttp2_session_get_stream_user_data(session, stream);
}

static bool starts_call(const nghttp2_frame *frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    connection *owner = user;
    if (!starts_call(frame))
        return 0;
    call *c = malloc(sizeof *c);
    if (c)
        *c = (call){owner->service,      owner->mailbox, session,
                    frame->hd.stream_id, owner,          owner->calls};
    if (!c || !call_open(c)) {
        free(c);
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_REFUSED_STREAM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    owner->calls = c;
    return nghttp2_session_set_stream_user_data(session, c->stream, c);
}

/* The library has checked both texts, and put a NUL after each. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *user) {
    (void)name_size, (void)value_size, (void)flags, (void)user;
    call *c = call_of(session, frame->hd.stream_id);
    if (c && starts_call(frame))
        call_add_header(c, (const char *)name, (const char *)value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *user) {
    (void)flags, (void)user;
    call *c = call_of(session, stream);
    if (c && !c->has_status_out)
        call_receive(c, bytes, size);
    /* Only a stream is ever held up, so that the others go on. */
    return nghttp2_session_consume_connection(session, size);
}

static bool ends_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    (void)user;
    call *c = call_of(session, frame->hd.stream_id);
    if (c && starts_call(frame))
        call_begin(c);
    if (c)
        c->has_ended |= ends_stream(frame);
    return 0;
}

/* Once it has the status, the client need send no more. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *user) {
    (void)user;
    if (ends_stream(frame) &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_NO_ERROR);
    return 0;
}

static void remove_call(call **place) {
    call *c = *place;
    *place = c->next;
    call_close(c);
    free(c);
}

static int on_stream_closed(nghttp2_session *session, int32_t stream, uint32_t error, void *user) {
    (void)session, (void)error;
    call **place = &((connection *)user)->calls;
    while (*place && (*place)->stream != stream)
        place = &(*place)->next;
    if (*place)
        remove_call(place);
    return 0;
}

static bool make_session(connection *c) {
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_auto_window_update(options, true);
        nghttp2_option_set_no_closed_streams(options, true);
        if (nghttp2_session_server_new2(&c->session, callbacks, c, options) != 0)
            c->session = NULL;
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return c->session;
}

bool connection_open(connection *c) {
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, MAX_FRAME}};
    return make_session(c) &&
           nghttp2_submit_settings(c->session, NGHTTP2_FLAG_NONE, settings,
                                   sizeof settings / sizeof *settings) == 0 &&
           nghttp2_session_set_local_window_size(c->session, NGHTTP2_FLAG_NONE, 0,
                                                 CONNECTION_WINDOW) == 0;
}

void connection_close(connection *c) {
    nghttp2_session_del(c->session);
    while (c->calls)
        remove_call(&c->calls);
}

bool connection_receive(connection *c, const void *bytes, size_t size) {
    return nghttp2_session_mem_recv(c->session, bytes, size) >= 0;
}

bool connection_write(connection *c, buffer *out, size_t enough) {
    /* Sending a reply makes room for another message, which may fail at once. */
    for (bool has_sent = true; has_sent && out->size < enough;) {
        for (call *each = c->calls; each; each = each->next)
            if (each->has_begun)
                call_advance(each);
        has_sent = false;
        const uint8_t *bytes;
        for (ssize_t size;
             out->size < enough && (size = nghttp2_session_mem_send(c->session, &bytes));
             has_sent = true) {
            if (size < 0)
                return false;
            buffer_add(out, bytes, (size_t)size);
        }
    }
    return !out->failure.status;
}

bool connection_is_over(const connection *c) {
    return !nghttp2_session_want_read(c->session) && !nghttp2_session_want_write(c->session);
}

bool connection_check_time(connection *c, int64_t now) {
    bool is_kept = false;
    for (call *each = c->calls; each; each = each->next) {
        if (each->has_begun) {
            call_check_time(each, now);
            is_kept |= call_keeps_connection(each);
        }
    }
    return is_kept;
}

void connection_warn(connection *c) {
    nghttp2_submit_shutdown_notice(c->session);
}

void connection_dismiss(connection *c) {
    nghttp2_submit_goaway(c->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(c->session), NGHTTP2_NO_ERROR,
                          NULL, 0);
}

void deliver_mail(mailbox *box, void (*touched)(connection *c)) {
    for (message *m = atomic_exchange(&box->latest, NULL), *earlier; m; m = earlier) {
        earlier = m->earlier;
        m->is_back = true;
        if (m->call)
            touched(m->call->connection);
        else
            message_free(m);
    }
}
