/* What the commands of `millrace` share: their common options, and reading values. */
#pragma once

#include <glib.h>

#include "dataplane/net/address.h"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum { EXIT_USAGE = 2 };

/* These may come before the command's name or after it. */
struct command_options {
    char *broker; /* NULL: the default */
    gboolean json;
};

/* Takes the common options and those of `context` out of the arguments. Exits after --help. */
int command_parse(GOptionContext *context, struct command_options *options, int *argc, char ***argv,
                  struct error *error);

/* HOST:PORT as given, or the default. */
const char *command_broker_name(const struct command_options *options);

/* Looks that name up. */
int command_broker_address(const struct command_options *options, struct address *address,
                           struct error *error);

/* A whole number from `lowest` to `highest`, which may end in K, M or G for a power of 1,024. */
int command_read_amount(const char *text, int64_t lowest, int64_t highest, int64_t *amount,
                        struct error *error);

/* A number of seconds, such as 0.5, from `lowest` up to a day. */
int command_read_seconds(const char *text, double lowest, uint64_t *duration_ns,
                         struct error *error);
