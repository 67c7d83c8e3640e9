/* How many CPUs this process may really use. */
#include "base/arithmetic.h"
#include "base/limits.h"
#include "base/team.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads up to two integers from the start of a file; those that are missing stay 0. */
static void read_integers(const char *folder, const char *name, int64_t numbers[2]) {
    char path[PATH_MAX + 32], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        char *rest;
        numbers[0] = strtoll(line, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    fclose(file);
}

static int folder_quota(const char *folder) {
    int64_t v2[2] = {0}, v1_quota[2] = {0}, v1_period[2] = {0};
    read_integers(folder, "cpu.max", v2);
    read_integers(folder, "cpu.cfs_quota_us", v1_quota);
    read_integers(folder, "cpu.cfs_period_us", v1_period);
    int64_t quota = v2[0] ? v2[0] : v1_quota[0], period = v2[0] ? v2[1] : v1_period[0];
    return quota > 0 && period > 0 ? (int)min_i64(ceil_div(quota, period), MAX_THREADS) : 0;
}

static int tighter(int a, int b) {
    return a && (!b || a < b) ? a : b;
}

int cgroup_cpu_quota(const char *root, const char *path) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s", root, path) >= (int)sizeof folder)
        return 0;
    int quota = 0;
    for (;;) {
        quota = tighter(quota, folder_quota(folder));
        char *slash = strrchr(folder + strlen(root), '/');
        if (!slash)
            return quota;
        *slash = '\0';
    }
}

static int own_quota(void) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return 0;
    int quota = 0;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path && !strncmp(line, "0::", 3))
            quota = tighter(quota, cgroup_cpu_quota("/sys/fs/cgroup", path));
        else if (path && (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:")))
            quota = tighter(quota, cgroup_cpu_quota("/sys/fs/cgroup/cpu", path));
    }
    fclose(file);
    return quota;
}

int available_cpus(void) {
    cpu_set_t set;
    long cpus =
        sched_getaffinity(0, sizeof set, &set) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&set);
    return tighter((int)clamp_i64(cpus, 1, MAX_THREADS), own_quota());
}
