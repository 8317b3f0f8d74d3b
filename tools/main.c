/* The `millrace` command: finds the command that is named, and runs it. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "common/logger.h"
#include "tools/bench.h"
#include "tools/repair.h"

struct command {
    const char *name;
    const char *summary;
    /* argv[0] is the command's name. Returns the exit status, having said what went wrong. */
    int (*run)(struct command_options *options, int argc, char **argv);
};

static const struct command COMMANDS[] = {
    {"bench", "Measure the throughput and latency of a Kafka-protocol broker", bench_main},
    {"repair", "Check a stopped broker's data, and set aside what is damaged", repair_main},
};

static GOptionContext *context_with_commands(gboolean *version)
{
    g_autoptr(GString) summary = g_string_new("Commands:");
    for (size_t i = 0; i < count_of(COMMANDS); i++)
        g_string_append_printf(summary, "\n  %-10s%s", COMMANDS[i].name, COMMANDS[i].summary);
    const GOptionEntry entries[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, version, "Print the version", NULL},
        G_OPTION_ENTRY_NULL,
    };

    GOptionContext *context = g_option_context_new("COMMAND");
    g_option_context_set_strict_posix(context, true);
    g_option_context_set_summary(context, summary->str);
    g_option_context_set_description(context, "\"millrace COMMAND --help\" says more.");
    g_option_context_add_main_entries(context, entries, NULL);
    return context;
}

static int dispatch(struct command_options *options, int argc, char **argv)
{
    gboolean version = false;
    g_autoptr(GOptionContext) context = context_with_commands(&version);
    struct error error;
    if (command_parse(context, options, &argc, &argv, &error) < 0) {
        log_complaint("%s", error.text);
        return EXIT_USAGE;
    }
    if (version) {
        puts("millrace " MILLRACE_VERSION);
        return EXIT_SUCCESS;
    }
    if (argc < 2 || strcmp(argv[1], "help") == 0) {
        g_autofree char *help = g_option_context_get_help(context, true, NULL);
        fputs(help, argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }

    for (size_t i = 0; i < count_of(COMMANDS); i++) {
        if (strcmp(argv[1], COMMANDS[i].name) == 0) {
            g_autofree char *full_name = g_strconcat("millrace ", argv[1], NULL);
            g_set_prgname(full_name);
            return COMMANDS[i].run(options, argc - 1, argv + 1);
        }
    }
    log_complaint("unknown command \"%s\"; \"millrace --help\" lists them", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    struct command_options options = {};
    int status = dispatch(&options, argc, argv);
    g_free(options.broker);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_complaint("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
