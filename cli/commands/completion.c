/* Scripts with which shells complete commands, flags and their values. */
#include <stdio.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/support/report.h"

#define SHELLS "bash|zsh|fish"

static bool takes_path(const flag *f) {
    return strstr(f->value, "FILE") || strstr(f->value, "DIR") || f->parse == parse_path;
}

static void print_choices(const char *choices) {
    for (; *choices; choices++)
        putchar(*choices == '|' ? ' ' : *choices);
}

static void print_bash_cases(const command *c) {
    const flag *f;
    for (size_t i = 0; (f = flag_at(c, i)); i++) {
        if (!f->value)
            continue;
        printf("    '%s --%s') ", c->name, f->name);
        if (f->parse == parse_choice) {
            fputs("choices='", stdout);
            print_choices(f->value);
            puts("' ;;");
        } else {
            puts(takes_path(f) ? "return ;;" : "COMPREPLY=(''); return ;;");
        }
    }
    printf("    '%s '*) choices='", c->name);
    for (size_t i = 0; (f = flag_at(c, i)); i++)
        printf("--%s ", f->name);
    if (c == &completion_command) {
        print_choices(SHELLS);
        puts("' ;;");
    } else {
        puts("'; [[ $word == -* ]] || return 0 ;;");
    }
}

/* With no reply, the shell offers files. */
static void print_bash(void) {
    puts("_tarn() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} choices\n"
         "    COMPREPLY=()\n"
         "    [[ $word != = ]] || word=\n"
         "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD-2]}\n"
         "    ((COMP_CWORD > 1)) && before=\"${COMP_WORDS[1]} $before\" || before=\n"
         "    case $before in");
    for (const command *const *c = commands; *c; c++)
        print_bash_cases(*c);
    fputs("    '') choices='", stdout);
    for (const command *const *c = commands; *c; c++)
        printf("%s ", (*c)->name);
    puts("--help --version' ;;\n"
         "    esac\n"
         "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n"
         "}\n"
         "complete -o default -F _tarn tarn");
}

static void print_fish_description(const char *text) {
    fputs(" -d '", stdout);
    for (; *text; text++)
        printf("%s%c", *text == '\'' || *text == '\\' ? "\\" : "", *text);
    puts("'");
}

static void print_fish(const command *c) {
    printf("complete -c tarn -n __fish_use_subcommand -f -a %s", c->name);
    print_fish_description(c->summary);
    const flag *f;
    for (size_t i = 0; (f = flag_at(c, i)); i++) {
        printf("complete -c tarn -n '__fish_seen_subcommand_from %s' -l %s%s", c->name, f->name,
               !f->value       ? ""
               : takes_path(f) ? " -r"
                               : " -x");
        if (f->value && f->parse == parse_choice) {
            fputs(" -a '", stdout);
            print_choices(f->value);
            putchar('\'');
        }
        print_fish_description(f->help);
    }
}

static bool completion(const settings *s) {
    enum { BASH, ZSH, FISH };
    int shell;
    if (!parse_choice(&(flag){.value = SHELLS}, s->operands.items[0], &shell))
        return fail_in("the shell \"%s\" is unknown", s->operands.items[0]);
    if (shell == ZSH)
        puts("(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n"
             "autoload -Uz bashcompinit && bashcompinit");
    if (shell != FISH)
        print_bash();
    for (const command *const *c = commands; shell == FISH && *c; c++)
        print_fish(*c);
    return true;
}

const command completion_command = {
    .name = "completion",
    .operand = "SHELL",
    .summary = "Write a completion script for bash, zsh or fish",
    .details = "\n  source <(tarn completion bash)\n  tarn completion fish | source",
    .run = completion,
};
