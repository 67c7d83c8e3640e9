#include "graph/import/outline.h"

#include "base/stack.h"
#include "graph/import/wire.h"

#include <onnx/onnx-data.pb-c.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "weights are used as they lie in the file, which is little-endian"
#endif

/* A length is written in a fixed five bytes, so that it can be filled in afterwards. */
enum { VARINT_BYTES = 5 };

/* Fields of TensorProto. */
enum { DATA_TYPE = 2, FLOAT_DATA = 4, RAW_DATA = 9 };

typedef struct outliner {
    outline *out;
    constant_store *store;
    size_t nodes; /* counted here too, as decoding too many would take gigabytes */
    wire wire;
} outliner;

static tarn_status *check_size(size_t bytes) {
    if (bytes > MAX_MODEL_BYTES)
        return fail(TARN_LIMIT_EXCEEDED, "past protobuf's limit of 2 GiB; use external data");
    return NULL;
}

tarn_status *count_node(size_t *count) {
    if (++*count > MAX_NODES)
        return fail(TARN_LIMIT_EXCEEDED, "the model is past the limit of %d nodes", MAX_NODES);
    return NULL;
}

void outline_free(outline *o) {
    memory_free(o->bytes);
    *o = (outline){0};
}

/* Adds `size` bytes, for the caller to fill. */
static tarn_status *extend(outline *o, size_t size, uint8_t **added) {
    TRY(check_size(o->size + size));
    if (o->size + size > o->capacity) {
        size_t capacity = o->size + o->size / 2 + size + 4096;
        uint8_t *larger = memory_alloc(capacity);
        if (!larger)
            return cannot_allocate(capacity);
        if (o->size)
            memcpy(larger, o->bytes, o->size);
        memory_free(o->bytes);
        o->bytes = larger;
        o->capacity = capacity;
    }
    *added = o->bytes + o->size;
    o->size += size;
    return NULL;
}

static void write_varint(uint8_t *to, size_t value) {
    for (int i = 0; i < VARINT_BYTES; i++)
        to[i] = (uint8_t)((value >> (7 * i) & 0x7F) | (i < VARINT_BYTES - 1 ? 0x80 : 0));
}

/* The tag and length of a field, and room for `size` bytes of it. ONNX's tags fit in two bytes. */
static tarn_status *begin_field(outline *o, unsigned number, size_t size, uint8_t **payload) {
    uint8_t *head;
    TRY(extend(o, 1 + VARINT_BYTES + size + (number > 15), &head));
    size_t tag = number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (number > 15) {
        *head++ = (uint8_t)(tag | 0x80);
        tag >>= 7;
    }
    *head++ = (uint8_t)tag;
    write_varint(head, size);
    *payload = head + VARINT_BYTES;
    return NULL;
}

static tarn_status *copy_field(outliner *w, const wire_field *f,
                               const ProtobufCFieldDescriptor *d) {
    uint8_t *copy;
    TRY(extend(w->out, f->end - f->start, &copy));
    TRY(wire_copy(&w->wire, f->start, f->end - f->start, copy));
    REQUIRE(d->type != PROTOBUF_C_TYPE_STRING ||
                !memchr(copy + (f->payload - f->start), 0, f->end - f->payload),
            "the %s at byte %zu holds a NUL byte", d->name, f->start);
    return NULL;
}

static tarn_status *store_contents(outliner *w, const wire_field *f, unsigned number) {
    void *data;
    uint8_t *payload;
    TRY(constants_read(w->store, w->wire.file, f->payload, f->end - f->payload, &data));
    ProtobufCBinaryData place = {f->end - f->payload, data};
    TRY(begin_field(w->out, number, sizeof place, &payload));
    memcpy(payload, &place, sizeof place);
    return NULL;
}

/* Older exporters write float_data. In one piece, it is the same bytes as raw_data. */
static tarn_status *floats_are_raw(outliner *w, size_t at, size_t end, bool *raw) {
    int pieces = 0;
    bool floats = false;
    for (wire_field f; at < end && pieces < 2; at = f.end) {
        TRY(wire_read_field(&w->wire, at, end, &f));
        pieces += f.number == FLOAT_DATA || f.number == RAW_DATA;
        if (f.number == DATA_TYPE)
            floats = f.value == TARN_FLOAT32;
    }
    *raw = floats && pieces == 1;
    return NULL;
}

/* Only what the model and its main graph say about themselves is kept. */
static bool is_unused(const ProtobufCMessageDescriptor *type, const ProtobufCFieldDescriptor *d,
                      int depth) {
    if (!d || !strcmp(d->name, "training_info"))
        return true;
    if (!strcmp(d->name, "doc_string"))
        return type != &onnx__model_proto__descriptor &&
               (type != &onnx__graph_proto__descriptor || depth != 1);
    return !strcmp(d->name, "metadata_props") && type != &onnx__model_proto__descriptor;
}

/* That text may hold NUL bytes, at which protobuf-c's strings end. */
static bool is_free_text(const ProtobufCMessageDescriptor *type, const ProtobufCFieldDescriptor *d,
                         int depth) {
    return !strcmp(d->name, "doc_string") ||
           (type == &onnx__string_string_entry_proto__descriptor && depth == 1 &&
            !strcmp(d->name, "value"));
}

static tarn_status *copy_message(outliner *w, const ProtobufCMessageDescriptor *type, size_t at,
                                 size_t end, int depth) {
    if (depth > MAX_MESSAGE_DEPTH)
        return fail(TARN_LIMIT_EXCEEDED, "nesting is past the limit of %d protobuf messages",
                    MAX_MESSAGE_DEPTH);
    if (depth > w->out->depth) {
        TRY(stack_require(0));
        w->out->depth = depth;
    }
    if (type == &onnx__node_proto__descriptor)
        TRY(count_node(&w->nodes));
    bool is_tensor = type == &onnx__tensor_proto__descriptor, raw_floats = false;
    if (is_tensor && end - at > WIRE_WINDOW_BYTES)
        TRY(floats_are_raw(w, at, end, &raw_floats));
    for (wire_field f; at < end; at = f.end) {
        TRY(wire_read_field(&w->wire, at, end, &f));
        const ProtobufCFieldDescriptor *d = protobuf_c_message_descriptor_get_field(type, f.number);
        if (is_unused(type, d, depth))
            continue;
        if (f.delimited && is_tensor &&
            (f.number == RAW_DATA || (f.number == FLOAT_DATA && raw_floats))) {
            TRY(store_contents(w, &f, RAW_DATA));
        } else if (f.delimited && is_free_text(type, d, depth)) {
            TRY(store_contents(w, &f, f.number));
        } else if (f.delimited && d->type == PROTOBUF_C_TYPE_MESSAGE) {
            uint8_t *ignored;
            TRY(begin_field(w->out, f.number, 0, &ignored));
            size_t body = w->out->size;
            TRY(copy_message(w, d->descriptor, f.payload, f.end, depth + 1));
            write_varint(w->out->bytes + body - VARINT_BYTES, w->out->size - body);
        } else {
            TRY(copy_field(w, &f, d));
        }
    }
    return NULL;
}

tarn_status *outline_read(const ProtobufCMessageDescriptor *type, const file *f,
                          constant_store *store, outline *o) {
    TRY(check_size(f->size));
    outliner *w = memory_alloc(sizeof *w);
    if (!w)
        return out_of_memory();
    *w = (outliner){o, store, .wire.file = f};
    o->original_size = f->size;
    tarn_status *status = copy_message(w, type, 0, f->size, 0);
    memory_free(w);
    /* That would explain any other error. */
    tarn_status *changed = file_check_unchanged(f, f);
    tarn_status_free(changed ? status : NULL);
    return changed ? changed : status;
}
