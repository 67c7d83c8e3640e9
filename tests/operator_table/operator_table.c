/* Prints docs/operators.md from the operator and kernel tables. */
#include "backends/cpu/families.h"
#include "backends/device.h"

#include <stdio.h>
#include <stdlib.h>

static const char introduction[] =
    "# Operators\n"
    "\n"
    "This page is generated from the operator and kernel tables, and a test fails when it is out "
    "of\n"
    "date. To regenerate it: `cmake --build build --target operator_docs`.\n"
    "\n"
    "**Types** are those of the first input; a dash means that it has none, or that the type is "
    "not\n"
    "restricted before the operator's own checks. **CPU** lists the kernel families that have the\n"
    "operator. A oneDNN or native kernel may decline a type or shape, which then goes to the next\n"
    "family. Constant nodes and model-local functions are resolved when the model loads.\n"
    "\n"
    "**CUDA** gives the input types that the GPU kernel of the operator's engine takes. It too "
    "may\n"
    "decline: it takes no Hardmax, nor some functions of integers. `tarn inspect --plan --device "
    "cuda`\n"
    "shows where each node of a model runs.\n";

/* A set that contains another comes before it. */
static const struct {
    const char *name;
    type_set types;
} groups[] = {
    {"all", TYPES_ALL},         {"real", TYPES_REAL},     {"float", TYPES_FLOAT},
    {"integer", TYPES_INTEGER}, {"signed", TYPES_SIGNED}, {"unsigned", TYPES_UNSIGNED},
    {"float8", TYPES_FLOAT8},   {"float6", TYPES_FLOAT6}, {"sub-byte", TYPES_SMALL_INTEGER},
};

/* Uses the groups from `first_group` on. */
static void print_types(type_set types, size_t first_group) {
    const char *separator = "";
    if (!types)
        printf("-");
    for (size_t i = first_group; i < COUNT_OF(groups); i++) {
        if ((types & groups[i].types) == groups[i].types) {
            printf("%s*%s*", separator, groups[i].name);
            types &= ~groups[i].types;
            separator = ", ";
        }
    }
    if (types)
        printf("%s%s", separator, type_set_format(types).text);
}

static bool family_has(const kernel_family *family, const op_def *op) {
    for (const kernel *const *table = family->tables; *table; table++) {
        for (const kernel *k = *table; k->engine; k++) {
            if (op_has_engine(op, k->engine))
                return true;
        }
    }
    return false;
}

static const char *domain_of(const op_def *op) {
    return op->domain ? op->domain : "ai.onnx";
}

static int last_opset(const op_def *op) {
    int opset = op->since;
    while (op_find(op_domain(op), op->name, opset + 1) == op)
        opset++;
    return opset;
}

/* Returns whether any CPU kernel runs it. */
static bool print_row(const op_def *op, const kernel_family *native) {
    printf("| %s | %d", op->name, op->since);
    if (last_opset(op) > op->since)
        printf("-%d", last_opset(op));
    printf(" | ");
    print_types(op->types, 0);
    printf(" |");
    const kernel_family *families[] = {&onednn_family, native, &reference_family};
    int found = 0;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (family_has(families[i], op))
            printf("%s %s", found++ ? "," : "", families[i]->name);
    }
    if (op_always_expands(op) && !found++)
        printf(" as other operators");
    printf(" | ");
    print_types(gpu_driver.kernel_types(op) & (op->types ? op->types : TYPES_ALL), 0);
    printf(" |\n");
    return found;
}

static int compare_rows(const op_def *a, const op_def *b) {
    int order = strcmp(domain_of(a), domain_of(b));
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : a->since - b->since;
}

/* The row that sorts next after `previous`, or first if that is NULL. */
static const op_def *next_row(const op_def *previous) {
    const op_def *best = NULL, *op;
    for (size_t i = 0; (op = op_at(i)); i++) {
        if ((!previous || compare_rows(op, previous) > 0) && (!best || compare_rows(op, best) < 0))
            best = op;
    }
    return best;
}

int main(void) {
    const kernel_family *native = native_family(ISA_COUNT - 1);
    printf("%s\n| Group | Types |\n|---|---|\n", introduction);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        printf("| *%s* | ", groups[i].name);
        print_types(groups[i].types, i + 1);
        printf(" |\n");
    }
    const char *domain = "";
    for (const op_def *op = next_row(NULL); op; op = next_row(op)) {
        if (strcmp(domain, domain_of(op)) != 0)
            printf("\n## %s\n\n| Operator | Opsets | Types | CPU | CUDA |\n|---|---|---|---|---|\n",
                   domain_of(op));
        domain = domain_of(op);
        if (!print_row(op, native)) {
            fprintf(stderr, "%s has no CPU kernel\n", op->name);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
