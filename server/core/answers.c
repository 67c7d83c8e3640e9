#include "server/core/answers.h"

#include "server/support/json_out.h"

static json_t *describe_ports(const port_list *ports) {
    json_t *list = json_array();
    for (const served_port *port = ports->items; port < ports->items + ports->count; port++) {
        if (port->has_default && !port->is_listed)
            continue;
        list = json_appended(
            list, json_pack("{ss ss so so*}", "name", port->name, "datatype", port->type->name,
                            "shape", describe_dims(&port->outer, 0), "parameters",
                            port->holds_maps ? json_pack("{sb}", "map_values", true) : NULL));
    }
    return list;
}

static json_t *describe_model(request *r) {
    return json_pack("{ss so ss so so}", "name", r->model->name, "versions",
                     repository_versions(&r->service->repository, r->model), "platform",
                     "onnx_onnxv1", "inputs", describe_ports(&r->version->signature.inputs),
                     "outputs", describe_ports(&r->version->signature.outputs));
}

/* This needs no token, so it names no model. */
static bool is_server_ready(request *r) {
    if (r->service->draining)
        return invalid(&r->failure, "the server is stopping");
    return repository_ready(&r->service->repository) ||
           invalid(&r->failure, "a model is not ready; see the repository's index");
}

static bool is_model_ready(request *r) {
    if (!request_choose_model(r) && r->failure.status == FAULT_UNAVAILABLE)
        r->failure.status = FAULT_INVALID;
    return r->version;
}

static bool load(request *r) {
    if (r->has_overrides)
        return invalid(&r->failure, "a load takes no config or files: it reads the repository");
    return repository_load(&r->service->repository, r->name, &r->failure);
}

static json_t *find_answer(request *r) {
    repository *models = &r->service->repository;
    switch (r->action) {
    case ACTION_LIVE:
        return json_pack("{sb}", "live", true);
    case ACTION_READY:
        return is_server_ready(r) ? json_pack("{sb}", "ready", true) : NULL;
    case ACTION_SERVER_METADATA:
        return json_pack("{ss ss s[ssssss]}", "name", "tarn", "version", tarn_version(),
                         "extensions", "binary_tensor_data", "classification",
                         "model_configuration", "model_repository", "schedule_policy",
                         "statistics");
    case ACTION_MODEL_READY:
        return is_model_ready(r) ? json_pack("{ss sb}", "name", r->model->name, "ready", true)
                                 : NULL;
    case ACTION_MODEL_METADATA:
        return request_choose_model(r) ? describe_model(r) : NULL;
    case ACTION_MODEL_CONFIG:
        return request_choose_model(r) ? json_deep_copy(r->version->config) : NULL;
    case ACTION_STATISTICS:
        if (*r->name && !request_choose_model(r))
            return NULL;
        return json_pack("{so}", "model_stats",
                         repository_stats(models, r->model, *r->version_name ? r->version : NULL));
    case ACTION_INDEX:
        return repository_scan(models, &r->failure) ? repository_index(models, r->only_ready)
                                                    : NULL;
    case ACTION_LOAD:
        return load(r) ? json_object() : NULL;
    case ACTION_UNLOAD:
        return repository_unload(models, r->name, &r->failure) ? json_object() : NULL;
    default:
        return NULL;
    }
}

json_t *answer_request(request *r) {
    json_t *found = find_answer(r);
    if (!found && !r->failure.status)
        (void)no_memory(&r->failure);
    return found;
}
