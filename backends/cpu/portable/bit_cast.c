#include "backends/backend.h"
#include "backends/cpu/support/copy.h"

/* Not a view, as the new type may need a stricter alignment. */
static tarn_status *run_bit_cast(step *s) {
    copy_tensor(&s->call.out[0], &s->call.in[0]);
    return NULL;
}

const kernel portable_bit_cast_kernels[] = {{"BitCast", .run = run_bit_cast}, {0}};
