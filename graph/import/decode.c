/* protobuf-c copies every bytes field and recurses without limit. So a first pass rewrites the
 * message: it bounds the depth, and puts the address of each raw_data in place of its contents. */
#include "graph/import/decode.h"

#include "graph/model.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "weights are used as they lie in the file, which is little-endian"
#endif

/* A length is written in a fixed five bytes, so that it can be filled in afterwards. */
enum { LENGTH_BYTES = 5 };

typedef struct rewriter {
    const uint8_t *start;
    uint8_t *out; /* NULL to only measure */
    size_t size;
    size_t nodes; /* counted here too, as decoding too many would take gigabytes */
} rewriter;

typedef struct field {
    const uint8_t *start; /* of the tag */
    size_t tag_size;
    uint64_t number;
    bool delimited;
    const uint8_t *payload;
    const uint8_t *end;
} field;

tarn_status *model_check_size(size_t bytes) {
    if (bytes > MAX_MODEL_BYTES)
        return fail(TARN_LIMIT_EXCEEDED, "past protobuf's limit of 2 GiB; use external data");
    return NULL;
}

tarn_status *count_node(size_t *count) {
    if (++*count > MAX_NODES)
        return fail(TARN_LIMIT_EXCEEDED, "the model is past the limit of %d nodes", MAX_NODES);
    return NULL;
}

static void emit(rewriter *w, const void *bytes, size_t size) {
    if (w->out)
        memcpy(w->out + w->size, bytes, size);
    w->size += size;
}

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static tarn_status *read_field(const rewriter *w, const uint8_t *at, const uint8_t *end, field *f) {
    *f = (field){.start = at};
    uint64_t tag, size = 0, ignored;
    bool whole = read_varint(&at, end, &tag), known = tag >> 3 && tag <= UINT32_MAX;
    f->tag_size = (size_t)(at - f->start);
    f->number = tag >> 3;
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        whole = whole && read_varint(&at, end, &ignored);
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        f->delimited = true;
        whole = whole && read_varint(&at, end, &size);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    default:
        known = false;
    }
    REQUIRE(known, "not an ONNX file, or damaged: no protobuf field starts at byte %td",
            f->start - w->start);
    REQUIRE(whole && size <= (uint64_t)(end - at),
            "cut short, or not an ONNX file: the field at byte %td is truncated",
            f->start - w->start);
    f->payload = at;
    f->end = at + size;
    return NULL;
}

static bool is_unused(const ProtobufCFieldDescriptor *d) {
    return !d || !strcmp(d->name, "doc_string") || !strcmp(d->name, "metadata_props") ||
           !strcmp(d->name, "training_info");
}

static tarn_status *rewrite(rewriter *w, const ProtobufCMessageDescriptor *type, const uint8_t *at,
                            const uint8_t *end, int depth) {
    if (depth > MAX_MESSAGE_DEPTH)
        return fail(TARN_LIMIT_EXCEEDED, "nesting is past the limit of %d protobuf messages",
                    MAX_MESSAGE_DEPTH);
    if (type == &onnx__node_proto__descriptor)
        TRY(count_node(&w->nodes));
    for (field f; at < end; at = f.end) {
        TRY(read_field(w, at, end, &f));
        const ProtobufCFieldDescriptor *d =
            protobuf_c_message_descriptor_get_field(type, (unsigned)f.number);
        if (is_unused(d))
            continue;
        ProtobufCBinaryData payload = {(size_t)(f.end - f.payload), (uint8_t *)f.payload};
        REQUIRE(d->type != PROTOBUF_C_TYPE_STRING || !memchr(payload.data, 0, payload.len),
                "the %s at byte %td holds a NUL byte", d->name, f.start - w->start);
        bool raw = type == &onnx__tensor_proto__descriptor && !strcmp(d->name, "raw_data");
        if (!f.delimited || (!raw && d->type != PROTOBUF_C_TYPE_MESSAGE)) {
            emit(w, f.start, (size_t)(f.end - f.start));
            continue;
        }
        emit(w, f.start, f.tag_size);
        size_t body = w->size += LENGTH_BYTES;
        if (raw)
            emit(w, &payload, sizeof payload);
        else
            TRY(rewrite(w, d->descriptor, f.payload, f.end, depth + 1));
        for (int i = 0; w->out && i < LENGTH_BYTES; i++) {
            uint8_t more = i < LENGTH_BYTES - 1 ? 0x80 : 0;
            w->out[body - LENGTH_BYTES + i] =
                (uint8_t)(((w->size - body) >> (7 * i) & 0x7F) | more);
        }
    }
    return NULL;
}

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

tarn_status *decode_message(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                            size_t size, region *r, void **message) {
    rewriter w = {.start = bytes};
    TRY(model_check_size(size));
    TRY(rewrite(&w, type, bytes, bytes + size, 0));
    TRY(model_check_size(w.size));
    void *out;
    TRY(region_buffer(r, w.size, &out));
    w = (rewriter){.start = bytes, .out = out};
    TRY(rewrite(&w, type, bytes, bytes + size, 0));

    int64_t encoded = min_i64((int64_t)size, (int64_t)w.size);
    int64_t limit = min_i64(DECODE_BASE_BYTES + DECODE_BYTES_PER_BYTE * encoded, DECODE_MAX_BYTES);
    budget b = {r, limit, false};
    ProtobufCAllocator allocator = {budget_alloc, budget_free, &b};
    *message = protobuf_c_message_unpack(type, &allocator, w.size, w.out);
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
