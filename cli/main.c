#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/support/json_out.h"
#include "cli/support/report.h"
#include "cli/support/table.h"

enum { EXIT_USAGE = 2 };

static void print_help(void) {
    puts("Usage: tarn COMMAND [OPTION]...\n\nTarn runs ONNX models.\n\nCommands:");
    table rows = {.columns = "ll"};
    for (const command *const *c = commands; *c; c++) {
        table_add(&rows, "%s %s", (*c)->name, (*c)->operand);
        table_add(&rows, "%s", (*c)->summary);
    }
    table_print(&rows);
    puts("\n'tarn COMMAND --help' lists a command's options. 'tarn --version' describes this "
         "build.\nExit status: 0 success, 1 failure, 2 wrong usage.");
}

static int execute(const command *c, int argc, char **argv) {
    settings s = {0};
    int status = EXIT_SUCCESS;
    if (!parse_arguments(c, argc, argv, &s)) {
        report("%s (see 'tarn %s --help')", last_failure(), c->name);
        status = EXIT_USAGE;
    } else if (s.help) {
        print_command_help(c);
    } else if (!c->run(&s)) {
        if (*last_failure()) /* empty when the command's results already say what failed */
            report("%s", last_failure());
        status = EXIT_FAILURE;
    }
    free_settings(&s);
    return status;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        report("a command is needed (see 'tarn --help')");
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    for (const command *const *c = commands; *c; c++)
        if (strcmp(word, (*c)->name) == 0)
            return execute(*c, argc - 1, argv + 1);
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--version") == 0) {
        printf("tarn %s\n%s\n", tarn_version(), tarn_build_info());
        return EXIT_SUCCESS;
    }
    report("unknown command \"%s\" (see 'tarn --help')", word);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* a file size limit becomes a write error, which is cleaned up */
    json_setup();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
