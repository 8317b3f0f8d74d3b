/* `millrace bench`: runs workloads against a broker, and prints what it measured. */
#pragma once

#include "tools/command.h"

int bench_main(struct command_options *options, int argc, char **argv);
