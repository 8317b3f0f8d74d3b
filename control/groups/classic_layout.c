/* The code of the classic group's record. */
#include "common/wire/derive.h"

#include "control/groups/classic_layout.h"
