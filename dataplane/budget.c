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
    if (list_is_empty(&claim->link))
        list_append(&budget->claims, &claim->link);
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
