#include "dataplane/budget.h"

void budget_init(struct budget *budget, struct loop *loop, size_t limit_bytes)
{
    *budget = (struct budget){.loop = loop, .limit_bytes = limit_bytes};
    list_init(&budget->claims);
}

static void nudge_first_claim(struct budget *budget)
{
    struct budget_claim *first = list_first(&budget->claims, struct budget_claim, link);
    if (first)
        loop_defer(budget->loop, PHASE_READ, first->task);
}

bool budget_try(struct budget *budget, size_t bytes)
{
    if (budget_is_contended(budget) || budget->used_bytes + bytes > budget->limit_bytes)
        return false;
    budget->used_bytes += bytes;
    return true;
}

bool budget_claim(struct budget *budget, struct budget_claim *claim, size_t bytes)
{
    if (list_is_empty(&claim->link)) {
        list_append(&budget->claims, &claim->link);
        claim->queued_ns = budget->loop->now_ns;
    }
    bool fits = budget->used_bytes == 0 || budget->used_bytes + bytes <= budget->limit_bytes;
    if (!fits || budget->claims.next != &claim->link)
        return false;
    budget->used_bytes += bytes;
    budget_withdraw(budget, claim);
    return true;
}

void budget_withdraw(struct budget *budget, struct budget_claim *claim)
{
    list_remove(&claim->link);
    nudge_first_claim(budget);
}

void budget_return(struct budget *budget, size_t bytes)
{
    budget->used_bytes -= bytes;
    nudge_first_claim(budget);
}

void budget_note_stall(struct budget *budget, uint64_t patience_ns,
                       void (*give_up)(struct budget_claim *claim))
{
    uint64_t since_ns = budget->loop->now_ns - budget->stall_ns;
    if (since_ns >= patience_ns) {
        list_for_each(link, &budget->claims) {
            struct budget_claim *claim = container_of(link, struct budget_claim, link);
            if (claim->queued_ns < budget->stall_ns)
                give_up(claim);
        }
        budget->stall_ns = budget->loop->now_ns;
    }
    if (!budget_is_contended(budget))
        return;
    struct list *newest = budget->claims.previous;
    list_remove(newest);
    list_append(budget->claims.next, newest);
    nudge_first_claim(budget);
}
