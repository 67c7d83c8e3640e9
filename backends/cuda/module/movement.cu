/* Kernels that move elements without looking at them. */
#include "backends/cuda/module/numbers.cuh"

/* Calls `use` with an unsigned integer of `size` bytes. */
template <class Use> static cuda_result with_word(int size, Use use) {
    return size == 1   ? use(uint8_t{})
           : size == 2 ? use(uint16_t{})
           : size == 4 ? use(uint32_t{})
                       : use(uint64_t{});
}

template <class Word> KERNEL copy_strided(copy_job job) {
    for (int64_t i : grid_range<int64_t>(job.count)) {
        int64_t at[2];
        locate(job.positions, job.count, i, at);

        global<Word>(job.to)[at[0]] = global<Word>(job.from)[at[1]];
    }
}

/* Doubles the elements' size if they lie in aligned pairs in both operands. */
static bool pair_elements(copy_job &job) {
    walk &w = job.positions;
    int last = w.rank - 1;
    bool paired = job.element_size < PACKET_BYTES && w.dims[last] % 2 == 0 &&
                  ((uintptr_t)job.to | (uintptr_t)job.from) % (2 * job.element_size) == 0;
    for (int k = 0; k < 2; k++) {
        for (int a = 0; a <= last; a++)
            paired &= a == last ? w.strides[k][a] == 1 : w.strides[k][a] % 2 == 0;
    }
    if (!paired)
        return false;
    for (int a = 0; a < last; a++) {
        w.strides[0][a] /= 2;
        w.strides[1][a] /= 2;
    }
    w.dims[last] /= 2;
    job.count /= 2;
    job.element_size *= 2;
    return true;
}

cuda_result launch_copy(cuda_queue *queue, const copy_job *given) {
    copy_job job = *given;
    while (pair_elements(job)) {
    }
    auto start = [&](auto word) {
        return launch(queue, copy_strided<decltype(word)>, &job, job.count);
    };
    return job.element_size == PACKET_BYTES ? start(packet<uint32_t, 4>{})
                                            : with_word(job.element_size, start);
}

template <class Word> KERNEL gather_elements(gather_job job) {
    for (int64_t i : grid_range<int64_t>(job.count)) {
        int64_t at[3];
        locate(job.positions, job.count, i, at);
#pragma unroll 1
        for (int k = 0; k < job.depth; k++) {
            int64_t index = load_number<int64_t>(job.indices, at[2] + k), length = job.lengths[k];
            if (index < -length || index >= length)
                raise_alarm(job.alarm, k, index);
            else
                at[1] += (index < 0 ? index + length : index) * job.strides[k];
        }
        global<Word>(job.y)[at[0]] = global<Word>(job.x)[at[1]];
    }
}

cuda_result launch_gather(cuda_queue *queue, const gather_job *job) {
    return with_word(job->element_size, [=](auto word) {
        return launch(queue, gather_elements<decltype(word)>, job, job->count);
    });
}

template <class Word> KERNEL keep_triangle(triangle_job job) {
    int64_t diagonal = job.diagonal.data ? load_number<int64_t>(job.diagonal, 0) : 0;
    for (int64_t i : grid_range<int64_t>(job.count)) {
        int64_t above = i % job.columns - i / job.columns % job.rows;
        bool kept = job.upper ? above >= diagonal : above <= diagonal;
        global<Word>(job.y)[i] = kept ? global<Word>(job.x)[i] : 0;
    }
}

cuda_result launch_triangle(cuda_queue *queue, const triangle_job *job) {
    return with_word(job->element_size, [=](auto word) {
        return launch(queue, keep_triangle<decltype(word)>, job, job->count);
    });
}

template <class Word> KERNEL pad_elements(pad_job job) {
    Word value = job.value ? *global<Word>(job.value) : (Word)job.value_bits;
    for (int64_t i : grid_range<int64_t>(job.count)) {
        int64_t rest = i, offset = 0, stride = 1, source = 0;
#pragma unroll 1
        for (int a = job.out.rank - 1; a >= 0 && source >= 0; a--) {
            source = pad_source(job.mode, &job.axes[a], rest % job.out.dims[a]);
            offset += source * stride;
            stride *= job.in.dims[a];
            rest /= job.out.dims[a];
        }
        global<Word>(job.y)[i] = source < 0 ? value : global<Word>(job.x)[offset];
    }
}

cuda_result launch_pad(cuda_queue *queue, const pad_job *job) {
    return with_word(job->element_size, [=](auto word) {
        return launch(queue, pad_elements<decltype(word)>, job, job->count);
    });
}

/* Where indices repeat, the last wins as on the CPU, whatever order the threads run in. */
KERNEL unpool_claim(unpool_job job) {
    for (int64_t i : grid_range<int64_t>(job.inputs)) {
        int64_t index = global<int64_t>(job.indices)[i];
        if (index >= 0 && index < job.outputs)
            atomicMax(global<unsigned long long>(job.sources) + index, (unsigned long long)i + 1);
        else if (index != -1)
            raise_alarm(job.alarm, 0, index);
    }
}

template <class Word> KERNEL unpool_fill(unpool_job job) {
    for (int64_t i : grid_range<int64_t>(job.outputs)) {
        unsigned long long source = global<unsigned long long>(job.sources)[i];
        global<Word>(job.y)[i] = source ? global<Word>(job.x)[source - 1] : 0;
    }
}

cuda_result launch_unpool(cuda_queue *queue, const unpool_job *job) {
    CHECK(RUNTIME(cudaMemsetAsync, job->sources, 0, job->outputs * sizeof *job->sources,
                  queue->stream));
    CHECK(launch(queue, unpool_claim, job, job->inputs));
    return with_word(job->element_size, [=](auto word) {
        return launch(queue, unpool_fill<decltype(word)>, job, job->outputs);
    });
}

cuda_result find_kernel_image(void) {
    cudaFuncAttributes attributes;
    return RUNTIME(cudaFuncGetAttributes, &attributes, unpool_claim);
}
