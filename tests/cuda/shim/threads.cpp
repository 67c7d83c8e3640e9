/* The threads of a block, as fibres. Each runs until it ends or has to wait, so a missing barrier
 * gives a wrong result every time. Odd blocks start their threads in reverse. */
#include <cstdint>
#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, gridDim;

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 256;
constexpr size_t STACK_BYTES = 64 << 10;

struct barrier {
    unsigned arrived, round;
};

struct fibre {
    ucontext_t context;  /* where it starts */
    void *resumption[5]; /* and where it goes on from, once it has */
    bool has_run;
    const void *stack;
    size_t stack_bytes;
    unsigned thread, shuffles;
    const barrier *waits_at; /* NULL when it has no thread */
    unsigned waits_in_round;
    bool started;
};

fibre scheduler, fibres[MOST_THREADS], *current;
alignas(64) char stacks[MOST_THREADS][STACK_BYTES];

struct {
    const shim::work *thread;
    unsigned threads, started, ended;
    barrier all, warps[MOST_THREADS / WARP];
    /* Shuffles take turns with the two, so one barrier each is enough. */
    unsigned offered[2][MOST_THREADS];
} block;

void note_arrival([[maybe_unused]] void *saved) {
#ifdef __SANITIZE_ADDRESS__
    bool from_scheduler = current != &scheduler;
    __sanitizer_finish_switch_fiber(saved, from_scheduler ? &scheduler.stack : nullptr,
                                    from_scheduler ? &scheduler.stack_bytes : nullptr);
#endif
}

[[gnu::noinline, gnu::no_sanitize_address]] void enter(fibre *next) {
    if (next->has_run)
        __builtin_longjmp(next->resumption, 1);
    setcontext(&next->context);
}

/* Not swapcontext, which makes a system call, and which AddressSanitizer warns about. */
[[gnu::noinline, gnu::no_sanitize_address]] void switch_to(fibre *next) {
    void *saved = nullptr;
    current->has_run = true;
    if (__builtin_setjmp(current->resumption))
        return note_arrival(saved);
    current = next;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&saved, next->stack, next->stack_bytes);
#endif
    enter(next);
}

/* Threads that never wait share one fibre. */
void take_threads() {
    note_arrival(nullptr);
    for (;;) {
        while (block.started < block.threads) {
            unsigned order = block.started++;
            threadIdx.x = current->thread = blockIdx.x % 2 ? block.threads - 1 - order : order;
            current->shuffles = 0;
            (*block.thread)();
            block.ended++;
        }
        current->waits_at = nullptr;
        switch_to(&scheduler);
    }
}

void start(fibre *f) {
    f->started = true;
    f->stack = stacks[f - fibres];
    f->stack_bytes = STACK_BYTES;
    getcontext(&f->context);
    f->context.uc_stack = {stacks[f - fibres], 0, STACK_BYTES};
    makecontext(&f->context, take_threads, 0);
}

void wait(barrier *b, unsigned members) {
    if (++b->arrived == members) {
        *b = {0, b->round + 1};
        return;
    }
    current->waits_at = b;
    current->waits_in_round = b->round;
    switch_to(&scheduler);
}

void run_block() {
    block.started = block.ended = 0;
    while (block.ended < block.threads) {
        bool progress = false;
        for (fibre &f : fibres) {
            if (f.waits_at ? f.waits_at->round == f.waits_in_round : block.started == block.threads)
                continue;
            if (!f.started)
                start(&f);
            threadIdx.x = f.thread;
            switch_to(&f);
            progress = true;
        }
        shim::require(progress, "all threads reach each barrier and shuffle");
    }
}

} // namespace

void __syncthreads() {
    wait(&block.all, block.threads);
}

int __syncthreads_or(int condition) {
    static int any;
    any |= condition;
    __syncthreads();
    int result = any;
    __syncthreads();
    any = 0;
    __syncthreads();
    return result;
}

unsigned __shfl_xor_sync(unsigned lanes, unsigned value, int lane_mask) {
    shim::require(lanes == UINT32_MAX && (unsigned)lane_mask < WARP, "shuffles use whole warps");
    unsigned *offered = block.offered[current->shuffles++ % 2];
    offered[threadIdx.x] = value;
    wait(&block.warps[threadIdx.x / WARP], WARP);
    return offered[threadIdx.x ^ lane_mask];
}

void shim::run_grid(unsigned blocks, unsigned threads, const shim::work &thread) {

    require(blocks > 0 && blocks <= setting("SHIM_MAX_BLOCKS", INT32_MAX), "the grid fits");
    require(threads % WARP == 0 && threads <= MOST_THREADS, "the block is whole warps");
    current = &scheduler;
    block.thread = &thread;
    block.threads = threads;
    gridDim.x = blocks;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        run_block();
}
