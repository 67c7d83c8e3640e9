#include "base/team.h"

#include "base/arithmetic.h"
#include "base/fork.h"
#include "base/stack.h"
#include "base/thread_probe.h"

#include <omp.h>

/* Twice what oneDNN 3.13 was seen to take, when it first generates its matrix products. */
enum { DEEP_STACK = 384 << 10 };

/* Each thread of the host has its own workers. */
static _Thread_local team current = {1};
static _Thread_local int started = 1;
/* Work for a team that was only found, as on opening, may have started more than that. */
static _Thread_local bool maybe_more;
/* Once the system has granted too few, asking at each call would only be slow. 0 until then. */
static _Thread_local int ceiling;

/* Within the host's parallel region, libgomp would start new threads for every loop, or none. */
static int openmp_allows(int threads) {
    if (omp_get_level() > 0 || worker_stack_bytes() < SMALL_STACK)
        return 1;
    return (int)min_i64(min_i64(threads, omp_get_thread_limit()), ceiling ? ceiling : threads);
}

/* libgomp ends the process if it cannot start a thread. Taking at most half of those that can
 * start leaves some for the host, and for libgomp, which replaces workers before they have gone. */
static int could_have(int threads) {
    return started + probe_threads(2 * (threads - started)) / 2;
}

static int system_allows(int threads) {
    int granted = could_have(threads);
    if (granted < threads && maybe_more) {
        /* The room may have gone to this thread's own workers. */
        team_dismiss();
        granted = could_have(threads);
    }
    if (granted < threads)
        ceiling = granted;
    return granted;
}

static void start_workers(int threads) {
    team before = team_use((team){threads});
    openmp_settings host = openmp_borrow();
#pragma omp parallel
    {
#pragma omp master
        started = omp_get_num_threads();
    }
    maybe_more = false;
    openmp_restore(host);
    team_use(before);
}

static team muster(int threads, bool start) {
    /* One at a time, or two callers would each count on the same free threads. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    threads = openmp_allows(threads);
    if (threads > started) {
        mutex_lock(&lock);
        threads = system_allows(threads);
        if (start && threads > started)
            start_workers(threads);
        mutex_unlock(&lock);
    }
    return (team){threads, stack_room() >= DEEP_STACK &&
                               (threads == 1 || worker_stack_bytes() >= DEEP_STACK)};
}

team team_find(int threads) {
    return muster(threads, false);
}

team team_start(int threads) {
    return muster(threads, true);
}

void team_dismiss(void) {
    /* This fails within a parallel region, where Tarn uses no workers. */
    if (omp_pause_resource_all(omp_pause_soft) != 0)
        return;
    started = 1;
    maybe_more = false;
}

team team_use(team t) {
    team before = current;
    current = t;
    return before;
}

team team_current(void) {
    return current;
}

static void change_settings(openmp_settings from, openmp_settings to) {
    if (from.threads != to.threads)
        omp_set_num_threads(to.threads);
    if (from.dynamic != to.dynamic)
        omp_set_dynamic(to.dynamic);
    if (from.active_levels != to.active_levels)
        omp_set_max_active_levels(to.active_levels);
}

static openmp_settings needed(openmp_settings host) {
    return (openmp_settings){current.threads, 0, (int)max_i64(host.active_levels, 1)};
}

openmp_settings openmp_borrow(void) {
    openmp_settings host = {omp_get_max_threads(), omp_get_dynamic(), omp_get_max_active_levels()};
    change_settings(host, needed(host));
    maybe_more |= current.threads > started;
    return host;
}

void openmp_restore(openmp_settings host) {
    change_settings(needed(host), host);
}

openmp_settings foreign_call_begin(void) {
    forks_delay();
    return openmp_borrow();
}

void foreign_call_end(openmp_settings host) {
    openmp_restore(host);
    forks_allow();
}
