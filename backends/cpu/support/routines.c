#include "backends/cpu/support/routines.h"

#include "backends/cpu/support/cpu.h"

#define DECLARE(isa) extern const simd_routines routines_##isa;
#define LIST(isa) &routines_##isa,
COMPILED_ISAS(DECLARE)

const simd_routines *simd_routines_in_use(void) {
    static const simd_routines *const all[] = {COMPILED_ISAS(LIST)};
    isa level;
    /* A session has already refused a bad TARN_MAX_ISA. */
    tarn_status_free(isa_choose(&level));
    return all[level];
}
