#include <stdlib.h>
#include <string.h>

#include "server/core/config/pbtxt.h"
#include "server/grpc/codec.h"

enum { ALLOCATION_OVERHEAD = 32, VARINT = 0, SIZED = 2 };

/* What is freed meanwhile is not paid back. That also bounds the time of protobuf-c, which copies a
 * message's lists each time that it is continued. */
static void *allocate(void *user, size_t size) {
    unpacked *u = user;
    if (!account_take(u->account, size + ALLOCATION_OVERHEAD, u->why))
        return NULL;
    u->charged += size + ALLOCATION_OVERHEAD;
    void *memory = malloc(size);
    if (!memory)
        (void)no_memory(u->why);
    return memory;
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

bool unpack(const ProtobufCMessageDescriptor *schema, tarn_string bytes, account *payer,
            unpacked *result, problem *why) {
    *result = (unpacked){.account = payer, .why = why};
    ProtobufCAllocator allocator = {allocate, release, result};
    result->message = protobuf_c_message_unpack(schema, &allocator, bytes.size,
                                                (const uint8_t *)(bytes.size ? bytes.data : ""));
    return !why->status && (result->message || invalid(why, "the message is not valid protobuf"));
}

void unpacked_free(unpacked *u) {
    protobuf_c_message_free_unpacked(u->message, &(ProtobufCAllocator){allocate, release, u});
    account_return(u->account, u->charged);
}

void pack(const ProtobufCMessage *message, buffer *out) {
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size && buffer_reserve(out, size))
        out->size += protobuf_c_message_pack(message, (uint8_t *)out->data + out->size);
}

static void add_varint(buffer *out, uint64_t number) {
    for (; number > 0x7F; number >>= 7)
        buffer_add(out, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    buffer_add(out, &(uint8_t){(uint8_t)number}, 1);
}

static void add_sized(buffer *out, uint32_t id, const char *bytes, size_t size) {
    add_varint(out, id << 3 | SIZED);
    add_varint(out, size);
    buffer_add(out, bytes, size);
}

static void pack_value(const json_t *value, const ProtobufCFieldDescriptor *field, buffer *out) {
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        buffer inner = {0};
        pack_json(value, field->descriptor, &inner);
        buffer_is_sound(&inner, "the response", &out->failure);
        add_sized(out, field->id, inner.data, inner.size);
        buffer_clear(&inner);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        add_sized(out, field->id, json_string_value(value), json_string_length(value));
    } else {
        int64_t number = json_is_true(value) + json_integer_value(value);
        if (field->type == PROTOBUF_C_TYPE_ENUM)
            number = protobuf_c_enum_descriptor_get_value_by_name(field->descriptor,
                                                                  json_string_value(value))
                         ->value;
        add_varint(out, field->id << 3 | VARINT);
        add_varint(out, (uint64_t)number);
    }
}

void pack_json(const json_t *object, const ProtobufCMessageDescriptor *schema, buffer *out) {
    for (unsigned at = 0; at < schema->n_fields; at++) {
        const ProtobufCFieldDescriptor *field = &schema->fields[at];
        json_t *value = json_object_get(object, field->name), *item;
        const char *key;
        if (field_is_map(field)) {
            json_object_foreach(value, key, item) {
                json_t *entry = json_pack("{ss sO}", "key", key, "value", item);
                pack_value(entry, field, out);
                json_decref(entry);
            }
        } else if (json_is_array(value)) {
            for (size_t i = 0; i < json_array_size(value); i++)
                pack_value(json_array_get(value, i), field, out);
        } else if (value) {
            pack_value(value, field, out);
        }
    }
}
