/* cuDNN's graph API, for a graph of one convolution, as plain loops. */
#include <cstring>
#include <map>

#include "backends/cuda/module/queue.h"
#include "cudnn.h"
#include "shim.h"

using shim::require;

struct cudnnContext {
    cudaStream_t stream;
};

/* What the heuristics offer, in order. Only the fallback's is fit for exact float32. */
enum engine { REFUSED, GREEDY, RANDOM, ON_TENSOR_CORES, PLAIN };

struct shim_descriptor {
    cudnnBackendDescriptorType_t type;
    bool finalised = false;
    std::map<int, std::vector<int64_t>> attributes;
    engine kind = REFUSED;
    const shim_descriptor *operation = nullptr;

    const std::vector<int64_t> &all(int name) const {
        require(attributes.count(name), "every attribute that is needed is set");
        return attributes.at(name);
    }
    int64_t number(int name) const {
        return all(name).at(0);
    }
    template <class T = const shim_descriptor> T *pointer(int name, int index = 0) const {
        T *address;
        memcpy(&address, &all(name).at(index), sizeof(int64_t));
        return address;
    }
};

namespace {

constexpr int64_t WORKSPACE_BYTES = 1000;

/* With a third spatial axis of length 1 where there are only two. */
struct described_tensor {
    int type;
    int64_t id, alignment, count = 1, dims[5] = {1, 1, 1, 1, 1}, strides[5] = {};

    explicit described_tensor(const shim_descriptor *d)
        : type((int)d->number(CUDNN_ATTR_TENSOR_DATA_TYPE)),
          id(d->number(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
          alignment(d->number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)) {
        const auto &given = d->all(CUDNN_ATTR_TENSOR_DIMENSIONS);
        require(given.size() == 4 || given.size() == 5, "cuDNN convolves tensors of rank 4 or 5");
        for (size_t a = 0; a < given.size(); a++) {
            count *= dims[a] = given[a];
            strides[a] = d->all(CUDNN_ATTR_TENSOR_STRIDES).at(a);
        }
    }
    int64_t pixels() const {
        return dims[2] * dims[3] * dims[4];
    }
    int64_t offset(int64_t sample, int64_t channel, int64_t pixel) const {
        return sample * strides[0] + channel * strides[1] + pixel / dims[4] / dims[3] * strides[2] +
               pixel / dims[4] % dims[3] * strides[3] + pixel % dims[4] * strides[4];
    }
};

/* In the terms of the forward convolution, from `image` to `features`. */
struct convolution {
    bool backward;
    int first; /* of the operation's attributes */
    described_tensor image, filters, features;
    int64_t pads[3] = {}, strides[3] = {1, 1, 1}, dilations[3] = {1, 1, 1};

    explicit convolution(const shim_descriptor *op)
        : backward(op->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR),
          first(backward ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY
                         : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X),
          image(op->pointer(first + 2 * backward)), filters(op->pointer(first + 1)),
          features(op->pointer(first + 2 * !backward)) {
        const shim_descriptor *window = op->pointer(first + 3);
        for (int a = 0; a < window->number(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS); a++) {
            pads[a] = window->all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS).at(a);
            strides[a] = window->all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES).at(a);
            dilations[a] = window->all(CUDNN_ATTR_CONVOLUTION_DILATIONS).at(a);
        }
        require(image.dims[0] == features.dims[0] && features.dims[1] == filters.dims[0] &&
                    image.dims[1] % filters.dims[1] == 0,
                "the channels agree");
        for (int a = 0; a < 3; a++) {
            int64_t room =
                image.dims[a + 2] + 2 * pads[a] - (filters.dims[a + 2] - 1) * dilations[a] - 1;
            require(room >= 0 && features.dims[a + 2] == room / strides[a] + 1, "the sizes agree");
        }
    }

    /* The image's pixel under a tap of an output's window, or -1. */
    int64_t source(int64_t output, int64_t tap) const {
        int64_t pixel = 0;
        for (int64_t a = 2, span = 1; a >= 0; span *= image.dims[2 + a--]) {
            int64_t at = output % features.dims[a + 2] * strides[a] - pads[a] +
                         tap % filters.dims[a + 2] * dilations[a];
            if (at < 0 || at >= image.dims[a + 2])
                return -1;
            pixel += at * span;
            output /= features.dims[a + 2];
            tap /= filters.dims[a + 2];
        }
        return pixel;
    }

    /* `weights` has a filter for each column, and `line` one output's features. */
    void visit_output(int64_t sample, int64_t output, const std::vector<double> &weights,
                      std::vector<double> &pixels, std::vector<double> &line) const {
        int64_t depth = filters.dims[1], count = filters.dims[0],
                share = count * depth / image.dims[1];
        for (int64_t tap = 0; tap < filters.pixels(); tap++) {
            int64_t pixel = source(output, tap),
                    start = pixel < 0 ? 0 : image.offset(sample, 0, pixel);
            for (int64_t c = 0; pixel >= 0 && c < image.dims[1]; c++) {
                const double *w = &weights[(tap * depth + c % depth) * count + c / depth * share];
                double &x = pixels[start + c * image.strides[1]], *y = &line[c / depth * share];
                for (int64_t f = 0; backward && f < share; f++)
                    x += w[f] * y[f];
                if (!backward)
                    shim::add_multiple(y, x, w, share);
            }
        }
    }

    void run(void *const *addresses, bool tf32) const {
        const described_tensor &in = backward ? features : image,
                               &out = backward ? image : features;
        auto given = shim::fetch(in.type, addresses[0], in.count, in.alignment, tf32);
        auto stored =
            shim::fetch(filters.type, addresses[1], filters.count, filters.alignment, tf32);
        std::vector<double> sums(out.count), weights(filters.count);
        int64_t depth = filters.dims[1], count = filters.dims[0];
        for (int64_t at = 0; at < filters.count; at++)
            weights[at] =
                stored.at(filters.offset(at % count, at / count % depth, at / count / depth));
        for (int64_t at = 0; at < features.dims[0] * features.pixels(); at++) {
            int64_t sample = at / features.pixels(), output = at % features.pixels(),
                    start = features.offset(sample, 0, output);
            std::vector<double> line(count);
            for (int64_t f = 0; backward && f < count; f++)
                line[f] = given.at(start + f * features.strides[1]);
            visit_output(sample, output, weights, backward ? sums : given, line);
            for (int64_t f = 0; !backward && f < count; f++)
                sums.at(start + f * features.strides[1]) = line[f];
        }
        shim::deliver(out.type, addresses[2], sums, out.alignment);
    }
};

cudnnStatus_t status_of(bool succeeded) {
    return succeeded ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

} // namespace

/* The stand-in has no parts. */
cuda_result load_cudnn_parts() {
    return {};
}

const char *cudnnGetErrorString(cudnnStatus_t) {
    return "the shim failed on request";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    return status_of(shim::create(handle));
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    shim::destroy(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return status_of(!shim::count_call());
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *d) {
    return status_of(shim::create(d, {type}));
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d) {
    shim::destroy(d);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values) {
    require(!d->finalised, "attributes are set before finalising");
    size_t size = type < CUDNN_TYPE_INT64 ? 4 : 8;
    d->attributes[name].assign(count, 0);
    for (int i = 0; i < count; i++) {
        memcpy(&d->attributes[name][i], (const char *)values + i * size, size);
        require(type != CUDNN_TYPE_BACKEND_DESCRIPTOR || d->pointer(name, i)->finalised,
                "only a finalised descriptor is part of another");
    }
    return status_of(!shim::count_call());
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t d) {
    d->finalised = true;
    if (d->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        d->operation = d->pointer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)
                           ->pointer(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    if (shim::count_call())
        return CUDNN_STATUS_EXECUTION_FAILED;
    bool refused = d->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
                   d->pointer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->kind == REFUSED;
    return refused ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t most, int64_t *count,
                                       void *values) {
    require(d->finalised, "attributes are read after finalising");
    auto *parts = (cudnnBackendDescriptor_t *)values;
    *count = 1;
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
        bool falls_back = d->number(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
        *count = falls_back ? 1 : PLAIN;
        for (int i = 0; i < most && i < *count; i++)
            *parts[i] = {parts[i]->type, true, {}, falls_back ? PLAIN : (engine)i, d->operation};
    } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
        **parts = *d;
    } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
        *count = d->kind == RANDOM || d->kind == ON_TENSOR_CORES;
        *(cudnnBackendNumericalNote_t *)values = d->kind == RANDOM
                                                     ? CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC
                                                     : CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    } else {
        bool greedy = d->pointer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->kind == GREEDY;
        *(int64_t *)values = greedy ? int64_t{1} << 36 : WORKSPACE_BYTES;
    }
    return status_of(!shim::count_call());
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t operands) {
    const shim_descriptor *choice = plan->pointer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    require(choice->kind >= ON_TENSOR_CORES && operands->finalised,
            "a sound plan gets its operands");
    convolution c(choice->operation);
    std::map<int64_t, void *> by_id;
    for (int i = 0; i < 3; i++)
        by_id[operands->all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).at(i)] =
            operands->pointer<void>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, i);
    void *image = by_id.at(c.image.id), *features = by_id.at(c.features.id);
    void *addresses[] = {c.backward ? features : image, by_id.at(c.filters.id),
                         c.backward ? image : features};
    void *workspace = operands->pointer<void>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    bool on_tensor_cores = choice->kind == ON_TENSOR_CORES && c.image.type != TARN_FLOAT64;
    require(!on_tensor_cores || (c.image.strides[1] == 1 && c.filters.strides[1] == 1 &&
                                 c.features.strides[1] == 1),
            "tensor cores get channels-last");
    return status_of(!shim::enqueue(handle->stream, [=] {
        shim::spoil_workspace(workspace, WORKSPACE_BYTES);
        c.run(addresses, on_tensor_cores && c.image.type == TARN_FLOAT32);
    }));
}
