/* A model's config.pbtxt. Every call here also takes a model without one. */
#ifndef TARN_SERVER_CORE_CONFIG_CONFIG_H
#define TARN_SERVER_CORE_CONFIG_CONFIG_H

#include "server/core/config/pbtxt.h"
#include "server/core/tensors/signature.h"
#include "server/support/files.h"

#define CONFIG_FILE "config.pbtxt"
#define MODEL_FILE "model.onnx"

enum {
    MAX_CONFIG_BYTES = 1 << 20,
    MAX_LABEL_BYTES = 64 << 20,
    MAX_VERSIONS = 64,
    MAX_PREFERRED = 16
};

/* Starts zeroed, but for the folder. Messages start "config.pbtxt:LINE: ". */
typedef struct model_config {
    const char *folder;
    pbtxt text;
    json_t *warnings; /* its keys, so that each is there once */
} model_config;

/* Refuses what would change answers and is lacking here. The result needs freeing either way. */
bool config_parse(model_config *c, const char *name, const char *text, size_t size, problem *why);
void config_free(model_config *c);

/* `numbers` holds the versions on disk, as int64_t, and then those to load. */
bool config_choose_versions(const model_config *c, buffer *numbers, problem *why);

/* Within a version's folder. */
const char *config_model_file(const model_config *c);

/* How a version's requests wait. Zero is "none" throughout. */
typedef struct schedule {
    int64_t max_batch, batch_wait_us;
    int64_t preferred[MAX_PREFERRED]; /* batches that need not wait */
    int64_t max_waiting, timeout_us;
    uint64_t default_priority;
    int instances; /* the most runs at once */
} schedule;

/* Warns of instances that ask for the other device. */
void config_note_device(model_config *c, bool on_gpu);

/* 0 if it does not say. */
int config_instances(const model_config *c);

/* Alters what the flags have put in `plan`. */
void config_schedule(const model_config *c, const signature *s, schedule *plan);

/* Checks the inputs and outputs against the model's, and alters those. */
bool config_shape_ports(model_config *c, signature *s, problem *why);

/* Runs the samples. */
bool config_warm_up(const model_config *c, const signature *s, tarn_session *session,
                    size_t max_bytes, int time_ms, problem *why);

/* The whole configuration in effect, as Triton gives it. NULL for want of memory. */
json_t *config_describe(const model_config *c, const char *name, const signature *s,
                        const schedule *plan, bool on_gpu);

#endif
