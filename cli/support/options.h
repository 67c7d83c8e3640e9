/* Commands and their flags as tables, which drive the parser, the help, the manual page and
 * completion. */
#ifndef TARN_CLI_SUPPORT_OPTIONS_H
#define TARN_CLI_SUPPORT_OPTIONS_H

#include "cli/support/settings.h"

typedef struct flag flag;

/* Checks `text` and stores it in the flag's field. */
typedef bool flag_parser(const flag *self, const char *text, void *field);

/* A table of flags ends with a zeroed row. */
struct flag {
    const char *name;
    const char *value; /* its placeholder in the help; NULL for a switch */
    flag_parser *parse;
    size_t offset;
    const char *help;
};

#define SETTING(field) offsetof(settings, field)

flag_parser parse_switch;      /* bool */
flag_parser parse_path;        /* const char * */
flag_parser parse_repeated;    /* string_list */
flag_parser parse_positive;    /* int */
flag_parser parse_choice;      /* int: the position in a placeholder such as "cpu|cuda" */
flag_parser parse_named_shape; /* shape_list */
flag_parser parse_named_size;  /* shape_list, of shapes of rank 1 */
flag_parser parse_tolerance;   /* optional_real */
flag_parser parse_size;        /* shape of rank 2 */
flag_parser parse_channels;    /* channel_values */
flag_parser parse_divisors;    /* channel_values, none of them zero */

enum { MAX_FLAG_TABLES = 6 };

typedef struct command {
    const char *name;
    const char *operand; /* "MODEL" for exactly one, "PATH..." for one or more, "" for none */
    const char *summary;
    const char *details;
    const flag *flags[MAX_FLAG_TABLES];
    bool (*run)(const settings *s);
} command;

/* The command's flag number `index`, counted through all its tables; NULL past the end. */
const flag *flag_at(const command *c, size_t index);

/* `argv[0]` is the command's name. The settings need freeing even after a failure. */
bool parse_arguments(const command *c, int argc, char **argv, settings *s);
void free_settings(settings *s);

void print_command_help(const command *c);

#endif
