/* Kernels that move elements without looking at them. */
#include "backends/cuda/module/grid.cuh"

/* Calls `use` with an unsigned integer of `size` bytes. */
template <class Use> static cuda_result with_word(int size, Use use) {
    return size == 1   ? use(uint8_t{})
           : size == 2 ? use(uint16_t{})
           : size == 4 ? use(uint32_t{})
                       : use(uint64_t{});
}

template <class Word, class Index> KERNEL copy_strided(copy_job job) {
    for (Index i : grid_range<Index>(job.count)) {
        int64_t at[2];
        locate(job.positions, i, at);
        global<Word>(job.to)[at[0]] = global<Word>(job.from)[at[1]];
    }
}

cuda_result launch_copy(cuda_queue *queue, const copy_job *job) {
    return with_word(job->element_size, [=](auto word) {
        using Word = decltype(word);
        auto kernel = job->count <= NARROW_LIMIT ? copy_strided<Word, uint32_t>
                                                 : copy_strided<Word, uint64_t>;
        return launch(queue, kernel, job, job->count);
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
        if (index == -1)
            continue;
        int64_t slot = index >= 0 && index < job.outputs ? index : job.outputs;
        atomicMax(global<unsigned long long>(job.sources) + slot, (unsigned long long)i + 1);
    }
}

template <class Word> KERNEL unpool_fill(unpool_job job) {
    for (int64_t i : grid_range<int64_t>(job.outputs)) {
        unsigned long long source = global<unsigned long long>(job.sources)[i];
        global<Word>(job.y)[i] = source ? global<Word>(job.x)[source - 1] : 0;
    }
}

cuda_result launch_unpool(cuda_queue *queue, const unpool_job *job) {
    CHECK(RUNTIME(cudaMemsetAsync, job->sources, 0, (job->outputs + 1) * sizeof *job->sources,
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
