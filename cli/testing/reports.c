#include <stdlib.h>
#include <string.h>

#include "cli/support/files.h"
#include "cli/support/json_out.h"
#include "cli/support/text.h"
#include "cli/testing/cases.h"

void print_cases_json(const case_list *cases) {
    static const char *const verdicts[VERDICTS] = {"passed", "failed", "skipped"};
    json_t *root = json_object(), *array = json_array();
    for (size_t i = 0; i < cases->count; i++) {
        const test_case *c = &cases->items[i];
        json_array_append_new(array,
                              json_pack("{so so ss so sf}", "name", json_text(c->name), "path",
                                        json_text(c->path), "status", verdicts[c->verdict],
                                        "message", json_text(c->message), "seconds", c->seconds));
    }
    json_object_set_new(root, "cases", array);
    for (int v = 0; v < VERDICTS; v++)
        json_object_set_new(root, verdicts[v], json_integer((json_int_t)cases->totals[v]));
    json_print(stdout, root);
}

static void write_attribute(FILE *stream, const char *name, const char *value) {
    char *text = printable_text(value, strlen(value));
    fprintf(stream, " %s=\"", name);
    for (const char *at = text; *at; at++) {
        if (strchr("<>&\"", *at))
            fprintf(stream, "&#%d;", *at);
        else
            fputc(*at, stream);
    }
    fputc('"', stream);
    free(text);
}

static void write_case(FILE *stream, const test_case *c) {
    fputs("    <testcase classname=\"tarn\"", stream);
    write_attribute(stream, "name", c->name);
    write_attribute(stream, "file", c->path);
    fprintf(stream, " time=\"%.3f\">", c->seconds);
    if (c->verdict != PASSED) {
        fputs(c->verdict == FAILED ? "<failure" : "<skipped", stream);
        write_attribute(stream, "message", c->message);
        fputs("/>", stream);
    }
    fputs("</testcase>\n", stream);
}

bool write_junit(const char *path, const case_list *cases) {
    output_file file;
    if (!output_open_named(path, &file))
        return false;
    double seconds = 0;
    for (size_t i = 0; i < cases->count; i++)
        seconds += cases->items[i].seconds;
    fprintf(file.stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"tarn\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\" time=\"%.3f\">\n",
            cases->count, cases->totals[FAILED], cases->totals[SKIPPED], seconds);
    for (size_t i = 0; i < cases->count; i++)
        write_case(file.stream, &cases->items[i]);
    fputs("  </testsuite>\n</testsuites>\n", file.stream);
    return output_close(&file);
}
