/* Well-formed graphs with odd attributes, shapes, types and values. An input file is a model from
 * seeds.py, whose inputs' defaults are fed to it. */
#include "harness.h"
#include "mutate.h"

#include <stdlib.h>

static void *allocate_in(void *memory, size_t size) {
    return region_alloc(memory, 1, size);
}

static void leave_in(void *memory, void *block) {
    (void)memory;
    (void)block;
}

static Onnx__ModelProto *unpack(region *memory, const uint8_t *data, size_t size) {
    ProtobufCAllocator allocator = {allocate_in, leave_in, memory};
    Onnx__ModelProto *model = onnx__model_proto__unpack(&allocator, size, data);
    return model && model->graph ? model : NULL;
}

/* In a block of its own, so that ASan sees a read past the end. */
static uint8_t *pack(const ProtobufCMessage *message, size_t *size) {
    *size = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = malloc(*size);
    protobuf_c_message_pack(message, bytes);
    return bytes;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    region memory = {0};
    Onnx__ModelProto *model = unpack(&memory, data, size);
    if (model) {
        mutate_model(model, &memory, seed);
        if (onnx__model_proto__get_packed_size(model) <= max_size)
            size = onnx__model_proto__pack(model, data);
    }
    region_free(&memory);
    return size;
}

static void drop_spare_attributes(Onnx__NodeProto *n) {
    size_t kept = 0;
    for (size_t i = 0; i < n->n_attribute; i++) {
        if (n->attribute[i]->name[0] != SPARE_MARK)
            n->attribute[kept++] = n->attribute[i];
    }
    n->n_attribute = kept;
}

/* Moves the inputs' defaults out of the graph. */
static size_t take_inputs(Onnx__GraphProto *g, tarn_binding *inputs) {
    size_t count = 0, kept = 0, size;
    for (size_t i = 0; i < g->n_initializer; i++) {
        Onnx__TensorProto *t = g->initializer[i];
        uint8_t *bytes = pack(&t->base, &size);
        if (count < MOST_PORTS && find_input(g, t->name) &&
            is_success(tarn_value_decode(TARN_TENSOR, bytes, size, &inputs[count].value)))
            inputs[count++].name = t->name;
        else
            g->initializer[kept++] = t;
        free(bytes);
    }
    g->n_initializer = kept;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    region memory = {0};
    Onnx__ModelProto *model = unpack(&memory, data, size);
    if (model) {
        for (size_t i = 0; i < model->graph->n_node; i++)
            drop_spare_attributes(model->graph->node[i]);
        tarn_binding inputs[MOST_PORTS];
        size_t count = take_inputs(model->graph, inputs);
        uint8_t *bytes = pack(&model->base, &size);
        /* Winograd takes tensors this small only when it is asked for. */
        run_bounded(bytes, size, size % 2 ? TARN_KERNELS_NATIVE : TARN_KERNELS_AUTO, inputs, count);
        run_bounded(bytes, size, TARN_KERNELS_REFERENCE, inputs, count);
        free(bytes);
        for (size_t i = 0; i < count; i++)
            tarn_value_free(inputs[i].value);
    }
    region_free(&memory);
    return 0;
}
