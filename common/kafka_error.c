#include "common/kafka_error.h"

#include "common/base.h"

#define KAFKA_ERROR_NAME(name, code) [(code) - ERR_UNKNOWN_SERVER_ERROR] = #name,

const char *kafka_error_name(int code)
{
    static const char *const names[] = {KAFKA_ERRORS(KAFKA_ERROR_NAME)};
    size_t index = (size_t)code - ERR_UNKNOWN_SERVER_ERROR;
    return index < count_of(names) ? names[index] : NULL;
}
