#include "graph/ops/control/control.h"

#include "graph/graph.h"
#include "graph/parser.h"

/* Imports a graph attribute and checks how many values it takes and gives. */
static tarn_status *parse_body(parser *p, const char *name, int inputs, int outputs,
                               const graph **body) {
    const graph *g = *body = attr_graph(p, name);
    REQUIRE(g, "attribute %s is not a valid graph", name);
    int declared = (int)g->inputs.count - g->captures;
    REQUIRE(declared == inputs, "%s has %d inputs; expected %d", name, declared, inputs);
    REQUIRE((int)g->outputs.count == outputs, "%s has %zu outputs; expected %d", name,
            g->outputs.count, outputs);
    return NULL;
}

static tarn_status *require_inputs(const parser *p, int first) {
    for (int i = first; i < parser_input_count(p); i++)
        REQUIRE(parser_has_input(p, i), "input %d is required, but missing", i);
    return NULL;
}

static tensor declared_item(const edge *e) {
    const tarn_port *port = e->declared;
    if (!port)
        return (tensor){.type = e->tensor.type, .shape = e->tensor.shape};
    tensor item = {.type = port->type};
    for (int a = 0; a < port->rank && a < MAX_RANK; a++)
        item.shape.dims[item.shape.rank++] = max_i64(port->dims[a], 0);
    return item;
}

/* The body gives `extra` values of its own before those that match the node's outputs. */
static tarn_status *parse_repeated(parser *p, body_params *params, int inputs, int extra) {
    int outputs = parser_output_count(p);
    params->collected = outputs - params->carried;
    REQUIRE(params->collected >= 0, "it carries %d values, but has %d outputs", params->carried,
            outputs);
    const graph *body;
    TRY(parse_body(p, "body", inputs, extra + outputs, &body));
    NEW(parser_region(p), params->items, (size_t)params->collected);
    for (int i = 0; i < params->collected; i++)
        params->items[i] = declared_item(body->outputs.items[extra + params->carried + i]);
    return NULL;
}

static tarn_status *parse_if(parser *p, void *params) {
    (void)params;
    const graph *branch;
    TRY(parse_body(p, "then_branch", 0, parser_output_count(p), &branch));
    return parse_body(p, "else_branch", 0, parser_output_count(p), &branch);
}

static tarn_status *parse_loop(parser *p, void *params) {
    body_params *loop = params;
    loop->carried = (int)max_i64(parser_input_count(p) - LOOP_CARRIED, 0);
    TRY(require_inputs(p, LOOP_CARRIED));
    return parse_repeated(p, loop, LOOP_CARRIED + loop->carried, 1);
}

/* A NULL name is an attribute that this opset lacks. */
static tarn_status *parse_scan_axes(parser *p, const char *axes_name, const char *directions_name,
                                    int count, scan_axis **result) {
    tensor axes = axes_name ? attr_tensor(p, axes_name, TYPE(INT64)) : (tensor){0};
    tensor directions =
        directions_name ? attr_tensor(p, directions_name, TYPE(INT64)) : (tensor){0};
    TRY(expect_vector(&axes, axes_name, count));
    TRY(expect_vector(&directions, directions_name, count));
    NEW(parser_region(p), *result, (size_t)count);
    for (int i = 0; i < count; i++) {
        int64_t direction = tensor_present(&directions) ? tensor_integer(&directions, i) : 0;
        REQUIRE(direction == 0 || direction == 1, "a direction is %" PRId64 "; expected 0 or 1",
                direction);
        (*result)[i] = (scan_axis){tensor_present(&axes) ? tensor_integer(&axes, i) : 0, direction};
    }
    return NULL;
}

static tarn_status *parse_scan(parser *p, void *params) {
    scan_params *scan = params;
    scan->batched = parser_opset(p) < 9;
    attr_require(p, "num_scan_inputs");
    int64_t scanned = attr_int(p, "num_scan_inputs", 0);
    int inputs = parser_input_count(p) - scan->batched;
    REQUIRE(scanned >= 1 && scanned <= inputs, "num_scan_inputs is %" PRId64 "; expected 1 to %d",
            scanned, inputs);
    scan->scanned = (int)scanned;
    scan->body.carried = inputs - scan->scanned;
    TRY(require_inputs(p, scan->batched));
    TRY(parse_repeated(p, &scan->body, inputs, 0));
    if (scan->batched) {
        TRY(parse_scan_axes(p, NULL, "directions", scan->scanned, &scan->inputs));
        return parse_scan_axes(p, NULL, NULL, scan->body.collected, &scan->outputs);
    }
    TRY(parse_scan_axes(p, "scan_input_axes", "scan_input_directions", scan->scanned,
                        &scan->inputs));
    return parse_scan_axes(p, "scan_output_axes", "scan_output_directions", scan->body.collected,
                           &scan->outputs);
}

static tarn_status *parse_sequence_map(parser *p, void *params) {
    TRY(require_inputs(p, 0));
    return parse_repeated(p, params, parser_input_count(p), 0);
}

#define CONTROL .max_outputs = VARIADIC, .flags = OP_DYNAMIC | OP_OPTIONAL_OUTPUTS

const op_def control_ops[] = {
    {"If", 1, 1, 1, 0, NULL, parse_if, CONTROL},
    {"Loop", 1, 0, VARIADIC, 0, NULL, PARAMS(parse_loop, body_params), CONTROL},
    {"Scan", 8, 0, VARIADIC, 0, NULL, PARAMS(parse_scan, scan_params), CONTROL},
    {"SequenceMap", 17, 1, VARIADIC, 0, NULL, PARAMS(parse_sequence_map, body_params), CONTROL},
    {0},
};
