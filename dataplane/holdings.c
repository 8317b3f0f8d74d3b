#include "dataplane/holdings.h"

/* One holder alone may pass the limit, so that every request within the other limits is served. */
static void shed(struct task *task)
{
    struct holdings *holdings = container_of(task, struct holdings, shed_task);
    while (holdings->bytes > holdings->limit_bytes) {
        struct holder *largest = NULL;
        list_for_each(link, &holdings->holders) {
            struct holder *holder = container_of(link, struct holder, link);
            if (!largest || holder->bytes > largest->bytes)
                largest = holder;
        }
        if (!largest || holdings->bytes - largest->bytes <= holdings->limit_bytes / 2)
            return;
        largest->evict(largest);
    }
}

void holdings_init(struct holdings *holdings, struct loop *loop, size_t limit_bytes)
{
    *holdings = (struct holdings){.loop = loop, .limit_bytes = limit_bytes};
    list_init(&holdings->holders);
    task_init(&holdings->shed_task, shed);
}

void holdings_join(struct holdings *holdings, struct holder *holder)
{
    list_append(&holdings->holders, &holder->link);
}

void holdings_leave(struct holdings *holdings, struct holder *holder)
{
    list_remove(&holder->link);
    holdings->bytes -= holder->bytes;
    holder->bytes = 0;
}
