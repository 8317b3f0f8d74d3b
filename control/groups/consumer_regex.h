/* Regular expressions that members subscribe by: RE2's syntax, matched against whole names.
 *
 * PCRE2 does the matching. What only it would accept is refused, as Kafka refuses it. Any thread.
 */
#pragma once

#include <glib.h>

#include "common/error.h"
#include "common/wire/message.h"

enum regex_outcome { REGEX_MISS, REGEX_MATCH, REGEX_TOO_COSTLY };

/* Release it with g_regex_unref. */
GRegex *consumer_regex_new(struct wire_string pattern, struct error *error);

/* Gives up after a few milliseconds of backtracking. The name is a topic's, so ASCII. */
enum regex_outcome consumer_regex_match(const GRegex *regex, const char *name);
