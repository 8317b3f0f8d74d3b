/* Keeps a read error in a mapped file from ending the process.
 *
 * A page that was resident when a slice was made may be evicted before it is sent, and if reading
 * it again fails, the kernel's only way to say so is SIGBUS. The guard puts zeros in its place,
 * which fail every CRC, and notes the fault for the file's owner. Any thread may call these.
 */
#pragma once

#include "common/base.h"

/* Takes over SIGBUS. One outside the guarded mappings goes to the handler that was there before. */
void mapping_guard_start(void);

/* False when there are too many. */
bool mapping_guard_add(const uint8_t *mapping, size_t length);
void mapping_guard_remove(const uint8_t *mapping);

/* Whether zeros stand in for a part of it. One load, as long as no mapping has any. */
bool mapping_has_fault(const uint8_t *mapping);

/* Puts the file back in place of the zeros. */
void mapping_mend(const uint8_t *mapping, int fd);
