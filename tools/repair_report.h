/* What `millrace repair` prints. */
#pragma once

#include "tools/repair_folders.h"

/* For people: what would go, and afterwards what has become of it. */
void repair_report_findings(const struct repair *repair);
void repair_report_outcome(const struct repair *repair, bool applied);

/* Both, for scripts. */
void repair_report_json(const struct repair *repair, bool applied);
