#include "base/parallel.h"

#include "base/arithmetic.h"

#include <omp.h>

/* About two microseconds of streaming work, which is what waking a spinning thread costs. */
enum { WORK_PER_THREAD = 16384 };

void parallel_for(int64_t count, int64_t cost, parallel_body *body, void *context) {
    if (count <= 0)
        return;
    int64_t items_per_thread = ceil_div(WORK_PER_THREAD, max_i64(cost, 1));
    int64_t useful = count / items_per_thread;
    if (useful < 2 || parallel_threads() == 1) {
        body(context, 0, count, 0);
        return;
    }
    openmp_settings host = openmp_borrow();
    /* Work within the body stays on its thread. */
    team whole = team_use((team){1});
    /* Always the whole team: libgomp ends and restarts threads when the team's size changes. */
#pragma omp parallel
    {
        int64_t threads = min_i64(omp_get_num_threads(), useful), thread = omp_get_thread_num();
        int64_t share = count / threads, extra = count % threads;
        int64_t begin = thread * share + min_i64(thread, extra);
        if (thread < threads)
            body(context, begin, begin + share + (thread < extra), (int)thread);
    }
    team_use(whole);
    openmp_restore(host);
}
