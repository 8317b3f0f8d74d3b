#include "tests/sim/script.h"

void script_start(struct sim_options options)
{
    sim_start(options);
    sim.captured = g_queue_new();
    sim_run_for(MILLISECOND_NS);
}

void script_send_frame(const void *bytes, uint16_t length)
{
    sim_deliver(SERVER, bytes, length);
    sim_run_for(3 * SIM_DELAY_NS);
}

const GByteArray *script_next_frame(void)
{
    static GByteArray *frame;
    if (frame)
        g_byte_array_unref(frame);
    frame = g_queue_pop_head(sim.captured);
    return frame;
}

int script_drain(void)
{
    int count = 0;
    while (script_next_frame())
        count++;
    return count;
}
