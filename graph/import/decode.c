#include "graph/import/decode.h"

#include "base/stack.h"

/* Most of what protobuf-c takes for each message that it is inside. STACK_RESERVE has the rest. */
enum { STACK_PER_MESSAGE = 768 };

typedef struct budget {
    region *memory;
    int64_t left;
    bool failed;
} budget;

static void *budget_alloc(void *context, size_t size) {
    budget *b = context;
    b->left -= round_up((int64_t)size, 16);
    void *memory = b->left < 0 ? NULL : region_alloc(b->memory, 1, size);
    b->failed |= !memory;
    return memory;
}

static void budget_free(void *context, void *memory) {
    (void)context;
    (void)memory;
}

tarn_status *decode_outline(const ProtobufCMessageDescriptor *type, const outline *o, region *r,
                            void **message) {
    TRY(stack_require((size_t)o->depth * STACK_PER_MESSAGE));
    int64_t encoded = (int64_t)(o->size < o->original_size ? o->size : o->original_size);
    int64_t limit = min_i64(DECODE_BASE_BYTES + DECODE_BYTES_PER_BYTE * encoded, DECODE_MAX_BYTES);
    budget b = {r, limit, false};
    ProtobufCAllocator allocator = {budget_alloc, budget_free, &b};
    *message = protobuf_c_message_unpack(type, &allocator, o->size, o->bytes);
    if (b.left < 0)
        return fail(TARN_LIMIT_EXCEEDED,
                    "too many elements: decoding is past the limit of %" PRId64
                    " MiB for a file of this size",
                    limit >> 20);
    if (b.failed)
        return out_of_memory();
    REQUIRE(*message, "not an ONNX file, or damaged: it does not decode as a %s", type->short_name);
    return NULL;
}

ProtobufCBinaryData decode_raw_data(const Onnx__TensorProto *proto) {
    ProtobufCBinaryData place;
    memcpy(&place, proto->raw_data.data, sizeof place);
    return place;
}

ProtobufCBinaryData decode_free_text(const char *field) {
    ProtobufCBinaryData place = {0};
    if (field)
        memcpy(&place, field, sizeof place);
    return place;
}
