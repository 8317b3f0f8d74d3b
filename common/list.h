/* An intrusive, circular, doubly linked list. The same type is a head and a member's link. */
#pragma once

#include "common/base.h"

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

/* For a head: it has no members. For a link: it is on no list. */
static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

/* Adds `link` at the end of a list, or before another member. */
static inline void list_append(struct list *list, struct list *link)
{
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

/* Harmless on an initialised link that is on no list. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Moves every member of `from` to the end of `into`. */
static inline void list_splice(struct list *into, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = into->previous;
    into->previous->next = from->next;
    from->previous->next = into;
    into->previous = from->previous;
    list_init(from);
}

/* Takes the first link off a list that has one. */
static inline struct list *list_shift(struct list *list)
{
    struct list *first = list->next;
    list->next = first->next;
    list->next->previous = list;
    list_init(first);
    return first;
}

/* The first member, or NULL; list_pop also removes it. */
#define list_first(list, type, member) \
    (list_is_empty(list) ? NULL : container_of((list)->next, type, member))
#define list_pop(list, type, member) \
    (list_is_empty(list) ? NULL : container_of(list_shift(list), type, member))

/* Visits each link. The body may remove the current one, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name. */
#define list_for_each(link, head)                                                     \
    for (struct list *link = (head)->next, *link##_next = link->next; link != (head); \
         link = link##_next, link##_next = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */
