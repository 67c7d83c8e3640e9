/* What a model says about itself, and which operators it uses. */
#include "graph/import/importer.h"

#include <stdio.h>
#include <stdlib.h>

static int compare_uses(const void *a, const void *b) {
    const tarn_operator_use *x = *(void *const *)a, *y = *(void *const *)b;
    int order = strcmp(x->domain, y->domain);
    return order ? order : strcmp(x->name, y->name);
}

static tarn_status *keep_free_text(importer *im, const char *field, tarn_string *text) {
    ProtobufCBinaryData place = decode_free_text(field);
    *text = (tarn_string){region_text(&im->model->memory, (const char *)place.data, place.len),
                          place.len};
    return text->data ? NULL : out_of_memory();
}

static tarn_status *keep_metadata(importer *im, const Onnx__ModelProto *proto) {
    tarn_model_info *info = &im->model->info;
    tarn_string description, graph_description;
    TRY(import_text(im, proto->producer_name, &info->producer_name));
    TRY(import_text(im, proto->producer_version, &info->producer_version));
    TRY(import_text(im, proto->domain, &info->domain));
    TRY(import_text(im, proto->graph->name, &info->graph_name));
    TRY(keep_free_text(im, proto->doc_string, &description));
    TRY(keep_free_text(im, proto->graph->doc_string, &graph_description));
    info->model_version = proto->model_version;
    info->description = description.data;
    info->graph_description = graph_description.data;
    const tarn_metadata **entries;
    NEW(&im->model->memory, entries, proto->n_metadata_props);
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        tarn_metadata *entry;
        NEW(&im->model->memory, entry, 1);
        TRY(import_text(im, proto->metadata_props[i]->key, &entry->key));
        TRY(keep_free_text(im, proto->metadata_props[i]->value, &entry->value));
        entries[i] = entry;
    }
    info->metadata = entries;
    info->metadata_count = proto->n_metadata_props;
    return NULL;
}

tarn_status *import_description(importer *im, const Onnx__ModelProto *proto) {
    TRY(keep_metadata(im, proto));
    tarn_model_info *info = &im->model->info;
    const char *version = or_empty(proto->producer_version);
    info->ir_version = proto->ir_version;
    info->weight_bytes = im->tensors.bytes;
    info->absent_weight_bytes = im->tensors.absent_bytes;
    info->parameter_count = im->tensors.elements;
    info->external_files = (const char *const *)im->tensors.source->paths.items;
    info->external_file_count = im->tensors.source->paths.count;
    info->producer = region_printf(&im->model->memory, "%s%s%s", or_empty(proto->producer_name),
                                   *version ? " " : "", version);
    if (im->uses.count)
        qsort(im->uses.items, im->uses.count, sizeof *im->uses.items, compare_uses);
    const tarn_operator_use **uses;
    NEW(&im->model->memory, uses, im->uses.count);
    for (size_t i = 0; i < im->uses.count; i++)
        uses[i] = im->uses.items[i];
    info->operators = uses;
    info->operator_count = im->uses.count;
    return info->producer ? NULL : out_of_memory();
}

static int64_t imported_version(const model *m, const char *domain) {
    for (size_t i = 0; i < m->info.opset_count; i++) {
        if (!strcmp(m->info.opsets[i]->domain, domain))
            return m->info.opsets[i]->version;
    }
    return 0;
}

/* Such as "A, B (ai.onnx, opset 17); C (com.example, opset 1)". The uses are sorted by domain. */
static size_t list_missing(const model *m, FILE *text) {
    size_t count = 0;
    const char *domain = NULL;
    for (size_t i = 0; i <= m->info.operator_count; i++) {
        const tarn_operator_use *use = i < m->info.operator_count ? m->info.operators[i] : NULL;
        if (use && use->supported)
            continue;
        bool continues = use && domain && !strcmp(use->domain, domain);
        if (domain && !continues) {
            int64_t version = imported_version(m, domain);
            fprintf(text, " (%s, ", *domain ? domain : "ai.onnx");
            fprintf(text, version ? "opset %" PRId64 ")" : "not imported)", version);
        }
        if (!use)
            break;
        fprintf(text, "%s%s", continues ? ", " : count ? "; " : "", use->name);
        domain = use->domain;
        count++;
    }
    return count;
}

static bool uses_domain(const model *m, const char *domain) {
    for (size_t i = 0; i < m->info.operator_count; i++) {
        if (!strcmp(m->info.operators[i]->domain, domain))
            return true;
    }
    return false;
}

tarn_status *model_check_supported(const model *m) {
    const tarn_opset *newer = &m->too_new;
    if (newer->domain)
        return fail(
            TARN_UNSUPPORTED,
            "opset %" PRId64 " of %s is newer than %d, the newest that Tarn knows, and may "
            "have changed an operator; allow_newer_opset (--allow-newer-opset) reads it as %d",
            newer->version, *newer->domain ? newer->domain : "ai.onnx", newest_opset(newer->domain),
            newest_opset(newer->domain));
    if (uses_domain(m, "com.microsoft.nchwc"))
        return fail(
            TARN_UNSUPPORTED,
            "it was saved in one processor's layout (com.microsoft.nchwc); save it again with "
            "ONNX Runtime's graph_optimization_level at ORT_ENABLE_EXTENDED, or use the original");
    char *names = NULL;
    size_t size;
    FILE *text = open_memstream(&names, &size);
    if (!text)
        return out_of_memory();
    size_t count = list_missing(m, text);
    tarn_status *status =
        fclose(text) != 0 ? out_of_memory()
        : count ? fail(TARN_UNSUPPORTED, "unsupported operator%s: %s", count > 1 ? "s" : "", names)
                : NULL;
    free(names);
    return status;
}
