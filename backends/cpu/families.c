#include "backends/cpu/families.h"

#include "kernel_tables.h"

#define DECLARE(table) extern const kernel table[];
#define LIST(table) table,

REFERENCE_TABLES(DECLARE)
ONEDNN_TABLES(DECLARE)
NATIVE_TABLES(DECLARE)

static const kernel *const reference_tables[] = {REFERENCE_TABLES(LIST) NULL};
static const kernel *const onednn_tables[] = {ONEDNN_TABLES(LIST) NULL};

const kernel_family reference_family = {"reference", reference_tables};
const kernel_family onednn_family = {"onednn", onednn_tables};

#define NATIVE_FOR(isa, ...)                                                                       \
    SIMD_TABLES_##isa(DECLARE) static const kernel *const tables_##isa[] = {                       \
        SIMD_TABLES_##isa(LIST) NATIVE_TABLES(LIST) NULL};
COMPILED_ISAS(NATIVE_FOR)

#define FAMILY(isa, ...) [ISA_##isa] = {"native", tables_##isa},
static const kernel_family native_families[] = {COMPILED_ISAS(FAMILY)};

const kernel_family *native_family(isa level) {
    return &native_families[level];
}
