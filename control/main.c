/* millraced: the broker's command line. */
#include <glib.h>
#include <locale.h>
#include <stdlib.h>

#include "common/backtrace.h"
#include "control/broker.h"

enum { EXIT_USAGE = 2 };

struct options {
    char **files;
    char **overrides;
    gboolean check;
    gboolean reference;
    gboolean version;
};

static bool parse_options(struct options *options, int count, char **arguments)
{
    const GOptionEntry entries[] = {
        {"override", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->overrides,
         "Set a key, over what FILE says; may be repeated", "KEY=VALUE"},
        {"check", 0, 0, G_OPTION_ARG_NONE, &options->check,
         "List every problem in the settings, and exit", NULL},
        {"reference", 0, 0, G_OPTION_ARG_NONE, &options->reference,
         "Describe every setting, and exit", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->version, "Print the version, and exit",
         NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->files, NULL, "[FILE]"},
        {},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(
        context, "The Millrace broker. FILE is a Kafka server.properties. Without settings it\n"
                 "listens on 127.0.0.1:9092 and keeps its data in ./data. SIGTERM stops it.");
    g_option_context_add_main_entries(context, entries, NULL);

    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, &count, &arguments, &error)) {
        log_complaint("%s; see \"millraced --help\"", error->message);
        return false;
    }
    if (options->files && options->files[1]) {
        log_complaint("unexpected \"%s\"; there is one FILE, and each setting takes an --override",
                      options->files[1]);
        return false;
    }
    return true;
}

/* Tells of its problems and notes. */
static struct settings *load_settings(const struct options *options)
{
    struct settings_report report;
    struct settings *settings = settings_load(
        options->files ? options->files[0] : NULL, (const char *const *)options->overrides,
        options->overrides ? (int)g_strv_length(options->overrides) : 0, &report);
    for (int i = 0; i < report.problems.count; i++)
        log_complaint("%s", report.problems.lines[i]);
    for (int i = 0; settings && i < report.notes.count; i++)
        log_warning("%s", report.notes.lines[i]);
    settings_report_release(&report);
    return settings;
}

static int run(const struct options *options)
{
    if (options->version) {
        puts("millraced " MILLRACE_VERSION);
        return EXIT_SUCCESS;
    }
    if (options->reference) {
        settings_write_reference(stdout);
        return EXIT_SUCCESS;
    }
    struct settings *settings = load_settings(options);
    if (!settings)
        return EXIT_FAILURE;

    struct error error;
    if (options->check) {
        puts("The settings are good.");
    } else if (broker_run(settings, &error) < 0) {
        log_complaint("%s", error.text);
        return EXIT_FAILURE;
    }
    settings_free(settings);
    return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    backtrace_on_crash();
    setlocale(LC_CTYPE, "");
    struct options options = {};
    int status = parse_options(&options, count, arguments) ? run(&options) : EXIT_USAGE;
    g_strfreev(options.files);
    g_strfreev(options.overrides);
    return status;
}
