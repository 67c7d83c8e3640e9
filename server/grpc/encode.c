#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/grpc/codec.h"

/* What the reply points to for one output. */
typedef struct output_parts {
    Pb__Tensor tensor;
    Pb__Parameter keys;
    Pb__Setting setting, *settings;
    buffer key_text, strings;
} output_parts;

static ProtobufCBinaryData name_bytes(const char *name) {
    return bytes_from((tarn_string){name, strlen(name)});
}

static bool describe_output(const inference *n, size_t index, output_parts *parts,
                            ProtobufCBinaryData *raw, problem *why) {
    const tarn_value *tensor = output_tensor(n->outputs[index].value),
                     *keys = tarn_map_keys(n->outputs[index].value);
    *parts = (output_parts){PB__TENSOR__INIT, PB__PARAMETER__INIT,     PB__SETTING__INIT,
                            &parts->setting,  {.account = n->account}, {.account = n->account}};
    parts->tensor.name = name_bytes(n->outputs[index].name);
    parts->tensor.datatype = name_bytes(datatype_of(tarn_value_dtype(tensor))->name);
    parts->tensor.n_shape = (size_t)n->wanted[index].shape.rank;
    parts->tensor.shape = n->wanted[index].shape.dims;
    if (keys) {
        if (!write_map_keys(keys, &parts->key_text, why))
            return false;
        parts->keys.choice_case = PB__PARAMETER__CHOICE_STRING_PARAM;
        parts->keys.string_param = parts->key_text.data;
        parts->setting.key = (char *)"map_keys";
        parts->setting.value = &parts->keys;
        parts->tensor.n_parameters = 1;
        parts->tensor.parameters = &parts->settings;
    }
    *raw = (ProtobufCBinaryData){binary_size(tensor), tarn_tensor_data(tensor)};
    if (tarn_value_dtype(tensor) == TARN_STRING) {
        binary_write(tensor, &parts->strings);
        raw->data = (uint8_t *)parts->strings.data;
    }
    return buffer_is_sound(&parts->strings, "the response", why);
}

bool grpc_encode(const inference *n, const char *model, int64_t version, bool streamed, buffer *out,
                 problem *why) {
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, version);
    Pb__InferReply reply = PB__INFER_REPLY__INIT;
    reply.model_name = (char *)model;
    reply.model_version = number;
    reply.id = bytes_from(n->id);
    reply.outputs = calloc(n->output_count + 1, sizeof *reply.outputs);
    reply.raw_output_contents = calloc(n->output_count + 1, sizeof *reply.raw_output_contents);
    output_parts *parts = calloc(n->output_count + 1, sizeof *parts);
    bool ok = (reply.outputs && reply.raw_output_contents && parts) || no_memory(why);
    for (size_t i = 0; ok && i < n->output_count; i++) {
        reply.outputs[i] = &parts[i].tensor;
        reply.n_outputs = reply.n_raw_output_contents = i + 1;
        ok = describe_output(n, i, &parts[i], &reply.raw_output_contents[i], why);
    }
    Pb__StreamReply wrapped = PB__STREAM_REPLY__INIT;
    wrapped.infer_response = &reply;
    if (ok)
        pack(streamed ? &wrapped.base : &reply.base, out);
    for (size_t i = 0; i < reply.n_outputs; i++) {
        buffer_clear(&parts[i].key_text);
        buffer_clear(&parts[i].strings);
    }
    free(parts);
    free(reply.outputs);
    free(reply.raw_output_contents);
    return ok && buffer_is_sound(out, "the response", why);
}
