#include "graph/graph.h"

#include <criterion/criterion.h>

/* Otherwise, which row and which kernel run would depend on the order of the files. */
Test(operator_rows, no_two_cover_one_operator_and_opset) {
    const op_def *op;
    for (size_t i = 0; (op = op_at(i)); i++) {
        for (int opset = op->since; opset <= (op->until ? op->until : NEWEST_OPSET); opset++) {
            const op_def *found = op_find(op_domain(op), op->name, opset);
            cr_assert(!found || found == op, "%s has two rows for opset %d", op->name, opset);
        }
    }
}

Test(operator_rows, a_pattern_matches_the_domain_too) {
    node own = {.op = &(op_def){"Gelu"}}, foreign = {.op = &(op_def){"Gelu", .domain = "other"}};
    cr_assert(node_is(&own, "Gelu"));
    cr_assert_not(node_is(&foreign, "Gelu"));
    cr_assert(node_is_of(&foreign, "other", "Gelu"));
}
