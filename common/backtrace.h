/* What a crash leaves in the log: the signal, the thread, and the stack as places in files. */
#pragma once

/* Takes the signals of a crash, and covers the caller. The process still ends as it would have. */
void backtrace_on_crash(void);

/* Lets the calling thread report an overflow of its stack too. Every thread starts with this. */
void backtrace_cover_thread(void);
