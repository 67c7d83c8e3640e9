/* The manual page, in roff. */
#include <stdio.h>
#include <tarn/tarn.h>

#include "cli/commands/commands.h"

/* Keeps the text from being read as requests, and its hyphens from becoming dashes. */
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\' || *text == '\'' || *text == '\n')
            fputs(*text == '-'    ? "\\-"
                  : *text == '\\' ? "\\e"
                  : *text == '\'' ? "\\(aq"
                                  : "\n\\&",
                  stdout);
        else
            putchar(*text);
    }
}

static void print_command(const command *c) {
    printf(".SS \"tarn %s %s\"\n", c->name, c->operand);
    print_text(c->summary);
    puts(".\n.PP\n.nf");
    print_text(c->details);
    puts("\n.fi");
    const flag *f;
    for (size_t i = 0; (f = flag_at(c, i)); i++) {
        fputs(".TP\n\\fB\\-\\-", stdout);
        print_text(f->name);
        fputs("\\fR \\fI", stdout);
        print_text(f->value ? f->value : "");
        puts("\\fR");
        print_text(f->help);
        putchar('\n');
    }
}

static bool man(const settings *s) {
    (void)s;
    printf(".TH TARN 1 \"\" \"Tarn %s\"\n", tarn_version());
    puts(".nh\n.ad l\n.SH NAME\ntarn \\- run, check, time and serve ONNX models\n"
         ".SH SYNOPSIS\n.B tarn\n.I COMMAND\n.RI [ OPTION ]...\n.br\n.B tarn \\-\\-version\n"
         ".SH COMMANDS");
    for (const command *const *c = commands; *c; c++)
        print_command(*c);
    puts(".SH EXIT STATUS\n0 for success, 1 for failure and 2 for wrong usage.");
    return true;
}

const command man_command = {
    .name = "man",
    .operand = "",
    .summary = "Write the manual page",
    .details = "\n  tarn man | man -l -",
    .run = man,
};
