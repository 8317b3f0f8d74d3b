/* What the commands of `millrace` share. */
#include "tools/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdckdint.h>

#include "common/clock.h"

#define DEFAULT_BROKER "127.0.0.1:9092"

enum { DAY_SECONDS = 24 * 60 * 60 };

int command_parse(GOptionContext *context, struct command_options *options, int *argc, char ***argv,
                  struct error *error)
{
    char *broker = NULL;
    const GOptionEntry entries[] = {
        {"broker", 'b', 0, G_OPTION_ARG_STRING, &broker, "The broker (" DEFAULT_BROKER ")",
         "HOST:PORT"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &options->json, "Print JSON, for scripts", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse(context, argc, argv, &problem))
        return error_set(error, "%s; see \"%s --help\"", problem->message, g_get_prgname());
    if (broker) {
        g_free(options->broker);
        options->broker = broker;
    }
    return 0;
}

const char *command_broker_name(const struct command_options *options)
{
    return options->broker ? options->broker : DEFAULT_BROKER;
}

int command_broker_address(const struct command_options *options, struct address *address,
                           struct error *error)
{
    const char *name = command_broker_name(options);
    const char *colon = strrchr(name, ':');
    guint64 port;
    if (!colon || colon == name ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
        return error_set(
            error, "the broker \"%s\" is not HOST:PORT, such as " DEFAULT_BROKER " or [::1]:9092",
            name);
    int brackets = name[0] == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(name + brackets, colon - name - 2 * brackets);
    return address_resolve(address, host, port, error);
}

/* 0 for a suffix that is not known. */
static int64_t unit_of(const char *suffix)
{
    static const char *const UNITS[][2] = {{"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}};
    for (size_t i = 0; i < count_of(UNITS); i++)
        if (!g_ascii_strcasecmp(suffix, UNITS[i][0]) || !g_ascii_strcasecmp(suffix, UNITS[i][1]))
            return INT64_C(1) << (10 * i);
    return 0;
}

int command_read_amount(const char *text, int64_t lowest, int64_t highest, int64_t *amount,
                        struct error *error)
{
    char *suffix;
    errno = 0;
    int64_t number = g_ascii_strtoll(text, &suffix, 10);
    int64_t unit = unit_of(suffix);
    if (errno || suffix == text || !unit || ckd_mul(amount, number, unit) || *amount < lowest ||
        *amount > highest)
        return error_set(error,
                         "\"%s\" is not a whole number from %" PRId64 " to %" PRId64
                         " (K, M or G may follow it)",
                         text, lowest, highest);
    return 0;
}

int command_read_seconds(const char *text, double lowest, uint64_t *duration_ns,
                         struct error *error)
{
    char *rest;
    double seconds = g_ascii_strtod(text, &rest);
    if (rest == text || *rest || !(seconds >= lowest && seconds <= DAY_SECONDS))
        return error_set(error, "\"%s\" is not a number of seconds from %g to %d", text, lowest,
                         DAY_SECONDS);
    *duration_ns = (uint64_t)(seconds * SECOND_NS);
    return 0;
}
