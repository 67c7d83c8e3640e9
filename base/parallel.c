#include "base/parallel.h"

#include "base/arithmetic.h"
#include "base/limits.h"

#include <omp.h>
#include <stdatomic.h>

enum {
    /* About two microseconds of streaming work, which is what waking a spinning thread costs. */
    WORK_PER_THREAD = 16384,
    /* libgomp ends and restarts threads when the team's size changes, so it is all woken or none.
     * That repays if there is work for one thread in this many. */
    THREADS_PER_WORKER = 8,
    /* A share is cut into pieces that another thread may take, if each has this much work. */
    WORK_PER_PIECE = 4 * WORK_PER_THREAD,
    MOST_PIECES = 8,
};

typedef struct loop {
    int64_t count, group;
    int shares, pieces;
    parallel_body *body;
    void *context;
    atomic_uchar taken[MAX_THREADS]; /* the pieces of each share */
} loop;

static int64_t share_start(const loop *l, int share) {
    return share * (l->count / l->shares) + min_i64(share, l->count % l->shares);
}

/* The cuts do not depend on who runs a piece, so neither does any result. */
static int64_t piece_start(const loop *l, int share, int piece) {
    int64_t begin = share_start(l, share), end = share_start(l, share + 1);
    return piece ? min_i64(round_up(begin + (end - begin) * piece / l->pieces, l->group), end)
                 : begin;
}

static void run_share(loop *l, int share, int thread) {
    unsigned char piece = atomic_load_explicit(&l->taken[share], memory_order_relaxed);
    while (piece < l->pieces) {
        if (!atomic_compare_exchange_weak(&l->taken[share], &piece, piece + 1))
            continue;
        int64_t begin = piece_start(l, share, piece), end = piece_start(l, share, piece + 1);
        if (begin < end)
            l->body(l->context, begin, end, thread);
        piece++;
    }
}

static void run_thread(loop *l, int thread, int threads) {
    for (int share = thread; share < l->shares; share += threads)
        run_share(l, share, thread);
    for (int i = 1; l->pieces > 1 && thread < l->shares && i < l->shares; i++)
        run_share(l, (thread + i) % l->shares, thread);
}

void parallel_for_groups(int64_t count, int64_t group, int64_t cost, parallel_body *body,
                         void *context) {
    if (count <= 0)
        return;
    cost = max_i64(cost, 1);
    int64_t shares = min_i64(count / ceil_div(WORK_PER_THREAD, cost), parallel_threads());
    if (shares < 2 || shares * THREADS_PER_WORKER < parallel_threads()) {
        body(context, 0, count, 0);
        return;
    }
    int64_t pieces = count / shares / max_i64(group, ceil_div(WORK_PER_PIECE, cost));
    loop l = {count, group, (int)shares, (int)clamp_i64(pieces, 1, MOST_PIECES), body, context};
    openmp_settings host = openmp_borrow();
    /* Work within the body stays on its thread. */
    team whole = team_use((team){1});
#pragma omp parallel
    run_thread(&l, omp_get_thread_num(), omp_get_num_threads());
    team_use(whole);
    openmp_restore(host);
}

void parallel_for(int64_t count, int64_t cost, parallel_body *body, void *context) {
    parallel_for_groups(count, 1, cost, body, context);
}
