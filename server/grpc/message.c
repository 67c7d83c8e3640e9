#include "server/grpc/message.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "server/grpc/codec.h"
#include "server/support/compression.h"
#include "server/support/json_out.h"

#define SERVICE "/inference.GRPCInferenceService/"

enum { SERVING = 1, NOT_SERVING = 2 };

static const method methods[] = {
    {SERVICE "ModelInfer", ACTION_INFER, &pb__infer_request__descriptor},
    {SERVICE "ModelStreamInfer", ACTION_INFER, &pb__infer_request__descriptor, .is_streamed = true},
    {SERVICE "ServerLive", ACTION_LIVE, &pb__empty__descriptor, &pb__live__descriptor},
    {SERVICE "ServerReady", ACTION_READY, &pb__empty__descriptor, &pb__ready__descriptor},
    {SERVICE "ServerMetadata", ACTION_SERVER_METADATA, &pb__empty__descriptor,
     &pb__server_metadata__descriptor},
    {SERVICE "ModelReady", ACTION_MODEL_READY, &pb__model_question__descriptor,
     &pb__ready__descriptor},
    {SERVICE "ModelMetadata", ACTION_MODEL_METADATA, &pb__model_question__descriptor,
     &pb__model_metadata__descriptor},
    {SERVICE "ModelConfig", ACTION_MODEL_CONFIG, &pb__model_question__descriptor,
     &pb__config_reply__descriptor},
    {SERVICE "ModelStatistics", ACTION_STATISTICS, &pb__model_question__descriptor,
     &pb__statistics__descriptor},
    {SERVICE "RepositoryIndex", ACTION_INDEX, &pb__index_question__descriptor,
     &pb__index__descriptor},
    {SERVICE "RepositoryModelLoad", ACTION_LOAD, &pb__load_question__descriptor,
     &pb__empty__descriptor},
    {SERVICE "RepositoryModelUnload", ACTION_UNLOAD, &pb__load_question__descriptor,
     &pb__empty__descriptor},
    {"/grpc.health.v1.Health/Check", ACTION_READY, &pb__empty__descriptor, &pb__health__descriptor},
};

const method *method_at(const char *path) {
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++)
        if (strcmp(methods[i].path, path) == 0)
            return &methods[i];
    return NULL;
}

static bool copy_name(ProtobufCBinaryData from, char to[NAME_MAX + 1], problem *why) {
    if (from.len > NAME_MAX || (from.len && memchr(from.data, 0, from.len)))
        return refuse(why, FAULT_NOT_FOUND, "no model or version has such a name");
    *(char *)mempcpy(to, from.len ? from.data : (const uint8_t *)"", from.len) = '\0';
    return true;
}

static bool read_inference(request *r, const Pb__InferRequest *question) {
    problem *why = &r->failure;
    return (!question->id.len || inference_set_id(&r->inference, text_from(question->id), why)) &&
           copy_name(question->model_name, r->name, why) &&
           copy_name(question->model_version, r->version_name, why) && request_choose_model(r) &&
           grpc_decode(question, &r->version->signature, &r->inference, why);
}

static bool read_question(request *r, const ProtobufCMessageDescriptor *schema,
                          const void *question) {
    const Pb__ModelQuestion *about = question;
    const Pb__LoadQuestion *load = question;
    if (schema == &pb__infer_request__descriptor)
        return read_inference(r, question);
    if (schema == &pb__model_question__descriptor)
        return copy_name(about->name, r->name, &r->failure) &&
               copy_name(about->version, r->version_name, &r->failure);
    if (schema == &pb__load_question__descriptor) {
        r->has_overrides = load->n_parameters;
        return copy_name(load->model_name, r->name, &r->failure);
    }
    r->only_ready =
        schema == &pb__index_question__descriptor && ((const Pb__IndexQuestion *)question)->ready;
    return true;
}

static bool decode(request *r) {
    const message *m = (message *)r;
    if (m->is_compressed && !buffer_inflate(&r->body, &r->failure))
        return false;
    unpacked question;
    bool ok = unpack(m->method->question, (tarn_string){r->body.data, r->body.size}, &r->account,
                     &question, &r->failure);
    buffer_clear(&r->body);
    ok = ok && read_question(r, m->method->question, question.message);
    unpacked_free(&question);
    return ok;
}

static void begin_reply(buffer *reply) {
    buffer_add(reply, (char[PREFIX_BYTES]){0}, PREFIX_BYTES);
}

static bool end_reply(buffer *reply, problem *why) {
    if (!buffer_is_sound(reply, "the response", why))
        return false;
    size_t size = reply->size - PREFIX_BYTES;
    for (int i = PREFIX_BYTES - 1; i > 0; i--, size >>= 8)
        reply->data[i] = (char)size;
    return !size || refuse(why, FAULT_TOO_LARGE, "the response has 4 GiB or more");
}

/* Some answers are one field of the message here. */
static json_t *wrapped(json_t *answer, const ProtobufCMessageDescriptor *schema) {
    if (schema == &pb__health__descriptor)
        return json_pack("{si}", "status",
                         json_is_true(json_object_get(answer, "ready")) ? SERVING : NOT_SERVING);
    if (schema == &pb__config_reply__descriptor || schema == &pb__index__descriptor)
        return json_pack("{sO}", schema->fields[0].name, answer);
    return answer ? json_incref(answer) : json_object();
}

static bool write_answer(message *m, json_t *answer) {
    request *r = &m->request;
    json_t *whole = wrapped(answer, m->method->answer);
    if (!whole)
        return no_memory(&r->failure);
    begin_reply(&r->reply);
    pack_json(whole, m->method->answer, &r->reply);
    json_decref(whole);
    return end_reply(&r->reply, &r->failure);
}

static bool encode(request *r, json_t *answer) {
    message *m = (message *)r;
    if (answer)
        return write_answer(m, answer);
    begin_reply(&r->reply);
    return grpc_encode(&r->inference, r->model->name, r->version->number, m->method->is_streamed,
                       &r->reply, &r->failure) &&
           end_reply(&r->reply, &r->failure);
}

static bool has_left(request *r) {
    return ((message *)r)->is_cancelled;
}

/* A stream goes on after an error, which is a reply like the others. */
static void write_stream_error(request *r) {
    json_t *text = json_message(r->failure.message);
    if (!text)
        return;
    Pb__InferReply about = PB__INFER_REPLY__INIT;
    about.id = bytes_from(r->inference.id);
    Pb__StreamReply reply = PB__STREAM_REPLY__INIT;
    reply.error_message = (char *)json_string_value(text);
    reply.infer_response = &about;
    begin_reply(&r->reply);
    pack(&reply.base, &r->reply);
    json_decref(text);
    if (end_reply(&r->reply, &r->failure))
        r->failure.status = 0;
}

static void finish(request *r) {
    message *m = (message *)r;
    unsigned fault = r->failure.status;
    if (fault && m->method->is_streamed) {
        write_stream_error(r);
    } else if (asks_readiness(r->action) && (fault == FAULT_INVALID || fault == FAULT_NOT_FOUND)) {
        r->failure.status = 0;
        write_answer(m, NULL);
    }
    mailbox *box = m->mailbox;
    message *earlier = box->latest;
    do
        m->earlier = earlier;
    while (!atomic_compare_exchange_weak(&box->latest, &earlier, m));
    if (!earlier)
        eventfd_write(box->event, 1);
}

static const transport grpc_transport = {"gRPC", decode, encode, has_left, finish};

message *message_new(service *s, const method *which, mailbox *box) {
    message *m = calloc(1, sizeof *m);
    if (!m)
        return NULL;
    request_init(&m->request, s, &grpc_transport);
    m->request.action = which->action;
    m->method = which;
    m->mailbox = box;
    return m;
}

void message_start(message *m) {
    m->request.is_hard_to_decode = m->is_compressed;
    request_start(&m->request);
}

void message_free(message *m) {
    request_free(&m->request);
    free(m);
}
