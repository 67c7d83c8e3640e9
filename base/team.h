/* The threads that work for one call into the library: those of OpenMP, which oneDNN uses too.
 *
 * oneDNN divides its work when a primitive is made, and leaves part of the output unwritten if it
 * then gets fewer threads. So each call first finds a team that it is sure to get, and a plan
 * serves only the team that it was made for. */
#ifndef TARN_BASE_TEAM_H
#define TARN_BASE_TEAM_H

#include <stdbool.h>

typedef struct team {
    int threads;
    /* Each of them has the stack that oneDNN's code generators need. */
    bool deep_stacks;
} team;

static inline bool team_equal(team a, team b) {
    return a.threads == b.threads && a.deep_stacks == b.deep_stacks;
}

/* The largest team of up to `threads` that OpenMP and the system will grant this thread now. */
team team_find(int threads);

/* The same, but its threads are started, so that nothing else can take their place. */
team team_start(int threads);

/* Ends this thread's workers, which a forked child would wait for in vain. */
void team_dismiss(void);

/* Sets the team for this thread's parallel work, and returns the one before. At first it is the
 * thread alone. */
team team_use(team t);
team team_current(void);

/* The host's own settings of OpenMP. */
typedef struct openmp_settings {
    int threads, dynamic, active_levels;
} openmp_settings;

/* Makes OpenMP grant the current team. These go round each use of it, oneDNN's included, so that
 * the host and its callbacks neither see nor disturb Tarn's settings. */
openmp_settings openmp_borrow(void);
void openmp_restore(openmp_settings host);

/* The same round a call of oneDNN, which a fork also waits for: oneDNN takes locks of its own, and
 * generates code even while it runs. */
openmp_settings foreign_call_begin(void);
void foreign_call_end(openmp_settings host);

/* The CPUs that affinity and the cgroup quota allow. */
int available_cpus(void);

/* The tightest CPU quota of cgroup `path` and its ancestors under `root`, rounded up; 0 if none. */
int cgroup_cpu_quota(const char *root, const char *path);

#endif
