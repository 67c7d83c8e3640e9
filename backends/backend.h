/* What the planner asks of a kernel.
 *
 * A plan belongs to one run context, so a step is never run by two threads at once and its state
 * may change. The planner makes no step for a node whose outputs are all empty, but inputs may be
 * empty. Tensors are aligned for their element type and no further. */
#ifndef TARN_BACKENDS_BACKEND_H
#define TARN_BACKENDS_BACKEND_H

#include "backends/weights.h"
#include "base/value.h"
#include "graph/graph.h"
#include "graph/window.h"

typedef struct step step;

/* A line is all that a channels-last tensor holds at one position of its first spatial axis. */
typedef struct band {
    /* Of input 0 only the lines that the band reads may exist, and of output 0 only its own. */
    const call *call;
    int64_t sample, begin, end; /* lines of the output */
    void *scratch;
} band;

/* How a step makes any band of lines, on the calling thread: see backends/cpu/support/chain.h. */
typedef struct banding {
    void (*run)(const void *state, const band *b);
    window_axis axis;
    int64_t unit;  /* a band starts at a multiple of this */
    int64_t least; /* a band of fewer lines is slow */
    size_t scratch_bytes;
    bool needs_whole_input;
} banding;

/* One kernel, prepared for one node at concrete shapes. */
struct step {
    /* In `prepare` only constants have data, which may be misaligned, and the operator's
     * weight_inputs may be read only by weights_pack. In `run` all but packed_inputs have data. */
    call call;
    /* For strings that `run` makes. They need only last until the segment ends. */
    region *text;
    /* `scratch_bytes` of uninitialised memory, aligned to MEMORY_ALIGNMENT, during `run`. */
    void *scratch;
    /* Where a step on the GPU launches its work. Its tensors and scratch are in device memory. */
    struct device_lane *lane;

    /* The rest is set by `prepare`. */
    tarn_status *(*run)(step *s);
    void *state;
    size_t scratch_bytes;
    const char *detail; /* the implementation's name; default: the engine's */
    /* Output 0 is input 0's memory, so there is nothing to run. */
    bool is_view;
    /* Inputs whose memory output 0 may take, if it has their size and they are dead afterwards. */
    uint32_t in_place_inputs;
    /* Constants that `run` reads only with memcpy or base/number.h. The planner gives the others an
     * aligned copy if they need one. */
    uint32_t unaligned_inputs;
    /* Constants that `run` does not read at all, as it has them packed. */
    uint32_t packed_inputs;
    const banding *bands; /* may be NULL */
    /* A GPU's kernel cannot return an error. It leaves two numbers, and this puts them in words. */
    tarn_status *(*explain_fault)(const step *s, int kind, int64_t value);
};

typedef struct prepare_context {
    region *memory; /* lives as long as the step; region_defer releases handles */
    weight_cache *weights;
    const struct cpu_description *cpu;
    tarn_kernels kernels; /* the user's choice */
    bool no_winograd;
    bool rounds_to_bfloat16; /* float32 products may, and the CPU gains by it */
} prepare_context;

/* A node with OP_DYNAMIC. */
typedef struct evaluation {
    const node *node;
    tarn_value *const *in; /* NULL where left out */
    /* To be given one reference each, and freed by the caller even after an error. Those that the
     * node leaves out may stay NULL. New strings are made whole with value_own_text. */
    tarn_value **out;
    region *memory; /* freed when `evaluate` returns */
    /* Runs subgraph `index` on its declared inputs; its captures are added. On success `out` holds
     * one reference for each of its outputs. Also notices a cancelled run. */
    tarn_status *(*run_subgraph)(struct evaluation *e, size_t index, tarn_value *const *in,
                                 tarn_value **out);
} evaluation;

enum kernel_flags {
    /* `prepare` sees each input's present layout, changes those that it needs otherwise, and sets
     * the outputs'. Without this flag everything is plain. */
    KERNEL_PICKS_LAYOUTS = 1,
    KERNEL_ROUNDS_SIZES = 2, /* it generates code, but for few sizes however many it meets */
};

typedef enum kernel_priority {
    PRIORITY_GENERAL,
    PRIORITY_SPECIAL,   /* wherever it accepts, it beats the general ones */
    PRIORITY_NARROWEST, /* and this beats those */
} kernel_priority;

/* Any file in a family's folder that defines `const kernel NAME[]`, ending in {0}, joins the
 * family. Of an engine's kernels, the highest priority is tried first, and among equals the lowest
 * cost. Those of equal priority must all have a `cost`, so that no order of files or rows matters.
 */
typedef struct kernel {
    const char *engine;
    /* Accepts, or declines with TARN_UNSUPPORTED; any other error stops the run. */
    tarn_status *(*prepare)(prepare_context *context, step *s);
    unsigned flags;
    kernel_priority priority;
    /* An estimate in multiply-adds, for the layouts that it likes. It may be anything for a call
     * that `prepare` declines. */
    double (*cost)(const prepare_context *context, const call *c);
    /* The step's, unless `prepare` sets another. With this, there need be no `prepare`. */
    tarn_status *(*run)(step *s);
    tarn_status *(*evaluate)(evaluation *e);
} kernel;

typedef struct kernel_family {
    const char *name;
    const kernel *const *tables; /* ends in NULL */
} kernel_family;

static inline bool step_has_empty_input(const step *s) {
    for (int i = 0; i < s->call.inputs; i++) {
        if (tensor_count(&s->call.in[i]) == 0)
            return true;
    }
    return false;
}

/* For `prepare`: gives the outputs layout `l`, and asks for it on the inputs of their rank. Other
 * inputs become plain. */
static inline void step_use_layout(step *s, layout l) {
    for (int i = 0; i < s->call.inputs; i++)
        s->call.in[i].layout =
            s->call.in[i].shape.rank == s->call.out[0].shape.rank ? l : LAYOUT_PLAIN;
    for (int i = 0; i < s->call.outputs; i++)
        s->call.out[i].layout = l;
}

#endif
