#include "common/kafka_error.h"

#include "common/base.h"

#define KAFKA_ERROR_NAME(name, code) [code] = #name,

const char *kafka_error_name(int code)
{
    static const char *const names[] = {KAFKA_ERRORS(KAFKA_ERROR_NAME)};
    return code >= 0 && (size_t)code < count_of(names) ? names[code] : NULL;
}
