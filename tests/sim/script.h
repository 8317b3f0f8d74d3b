/* A test that plays the simulation's client by hand: it builds what the server receives, and reads
 * what the server sends.
 */
#pragma once

#include "tests/sim/sim.h"

void script_start(struct sim_options options);

/* Hands the server a frame, and lets its answers arrive. */
void script_send_frame(const void *bytes, uint16_t length);

/* The next frame that the server has sent, or NULL. It lasts until the next call. */
const GByteArray *script_next_frame(void);

/* Forgets what the server has sent, and returns how many frames that was. */
int script_drain(void);
