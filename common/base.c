#include "common/base.h"

#include <stdlib.h>

#include "common/logger.h"

void require_failed(const char *file, int line, const char *condition)
{
    log_error("%s:%d: broken invariant: %s", file, line, condition);
    abort();
}
