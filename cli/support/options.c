#include "cli/support/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/report.h"
#include "cli/support/table.h"

enum { FIRST_FLAG = 256 }; /* getopt_long's result for flag 0: past every short option */

static const flag help_flag = {"help", NULL, parse_switch, SETTING(help), "show this help"};

const flag *flag_at(const command *c, size_t index) {

    for (size_t t = 0; t < MAX_FLAG_TABLES && c->flags[t]; t++)
        for (const flag *f = c->flags[t]; f->name; f++)
            if (index-- == 0)
                return f;
    return index == 0 ? &help_flag : NULL;
}

static struct option *getopt_table(const command *c) {
    struct option *options = NULL;
    for (size_t i = 0;; i++) {
        const flag *f = flag_at(c, i);
        options = grow(options, i, sizeof *options);
        options[i] = (struct option){0};
        if (!f)
            return options;
        options[i].name = f->name;
        options[i].has_arg = f->value ? required_argument : no_argument;
        options[i].val = FIRST_FLAG + (int)i;
    }
}

static bool explain_misuse(const command *c, const char *argument) {
    if (optopt == 0)
        return fail("unknown option %s", argument);
    if (optopt < FIRST_FLAG)
        return fail("unknown option -%c", optopt);
    const flag *f = flag_at(c, (size_t)(optopt - FIRST_FLAG));
    return f->value ? fail("--%s needs a value: %s", f->name, f->value)
                    : fail("--%s takes no value", f->name);
}

static bool parse_flags(const command *c, const struct option *options, int argc, char **argv,
                        settings *s) {
    opterr = 0;
    /* The leading '-' hands over operands in place, whatever POSIXLY_CORRECT says. */
    for (int found; (found = getopt_long(argc, argv, "-h", options, NULL)) != -1;) {
        if (found == '?')
            return explain_misuse(c, argv[optind - 1]);
        if (found == 1) {
            parse_repeated(NULL, optarg, &s->operands);
            continue;
        }
        const flag *f = found == 'h' ? &help_flag : flag_at(c, (size_t)(found - FIRST_FLAG));
        if (f->value && !*optarg)
            return fail("--%s needs a value: %s", f->name, f->value);
        if (!f->parse(f, optarg, (char *)s + f->offset))
            return fail_in("--%s %s", f->name, optarg);
    }
    while (optind < argc)
        parse_repeated(NULL, argv[optind++], &s->operands);
    return true;
}

bool parse_arguments(const command *c, int argc, char **argv, settings *s) {
    struct option *options = getopt_table(c);
    bool ok = parse_flags(c, options, argc, argv, s);
    free(options);
    if (!ok || s->help)
        return ok;
    if (!*c->operand)
        return s->operands.count == 0 || fail("\"%s\" is extra", s->operands.items[0]);
    if (s->operands.count == 0)
        return fail("%s needs %s", c->name, c->operand);
    if (s->operands.count > 1 && !strstr(c->operand, "..."))
        return fail("%s takes one %s; \"%s\" is extra", c->name, c->operand, s->operands.items[1]);
    return true;
}

static void free_shapes(shape_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].name);
    free(list->items);
}

void free_settings(settings *s) {
    free_shapes(&s->shapes);
    free_shapes(&s->dims);
    free(s->tensors.items);

    free(s->operands.items);
    free(s->inputs.items);
    free(s->filters.items);
    free(s->serve.allowed_hosts.items);
}

void print_command_help(const command *c) {
    printf("Usage: tarn %s %s [OPTION]...\n\n%s.\n%s\n\nOptions:\n", c->name, c->operand,
           c->summary, c->details);
    table rows = {.columns = "ll"};
    const flag *f;
    for (size_t i = 0; (f = flag_at(c, i)); i++) {
        table_add(&rows, "--%s%s%s", f->name, f->value ? " " : "", f->value ? f->value : "");
        table_add(&rows, "%s", f->help);
    }
    table_print(&rows);
}
