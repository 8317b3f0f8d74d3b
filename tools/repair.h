/* `millrace repair`: checks a stopped broker's data, and when told sets aside what is damaged. */
#pragma once

#include "tools/command.h"

int repair_main(struct command_options *options, int argc, char **argv);
