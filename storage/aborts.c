#include "storage/aborts.h"

#include <string.h>

#include "common/memory.h"

enum { FIRST_LIST_CAPACITY = 4 };

void abort_list_add(struct abort_list *list, struct aborted aborted)
{
    if (list->count == list->capacity) {
        list->capacity = greatest(2 * list->capacity, (uint32_t)FIRST_LIST_CAPACITY);
        list->all = memory_resize(list->all, list->capacity, sizeof *list->all);
    }
    list->all[list->count++] = aborted;
}

static int compare_first_offsets(const void *left, const void *right)
{
    const struct aborted *a = left, *b = right;
    return (a->first_offset > b->first_offset) - (a->first_offset < b->first_offset);
}

void abort_list_sort(struct abort_list *list)
{
    if (list->count > 1)
        qsort(list->all, list->count, sizeof *list->all, compare_first_offsets);
}

void abort_list_release(struct abort_list *list)
{
    free(list->all);
    *list = (struct abort_list){};
}

static void add_block(struct aborts *aborts, struct abort_block block)
{
    if (aborts->count == aborts->capacity) {
        aborts->capacity = greatest(2 * aborts->capacity, 1U);
        aborts->blocks = memory_resize(aborts->blocks, aborts->capacity, sizeof *aborts->blocks);
    }
    block.reach = INT64_MAX;
    aborts->blocks[aborts->count++] = block;
}

static void reach_back_to(struct aborts *aborts, int64_t offset)
{
    for (uint32_t i = aborts->count; i > 0 && aborts->blocks[i - 1].reach > offset; i--)
        aborts->blocks[i - 1].reach = offset;
}

uint32_t aborts_full_count(const struct aborts *aborts)
{
    bool last_has_room = aborts->count > aborts->filed_count &&
                         aborts->blocks[aborts->count - 1].list.count < ABORTS_IN_A_BLOCK;
    return aborts->count - last_has_room;
}

void aborts_add(struct aborts *aborts, struct aborted aborted)
{
    if (aborts_full_count(aborts) == aborts->count)
        add_block(aborts,
                  (struct abort_block){.first_marker = aborted.marker_offset, .lowest = INT64_MAX});
    struct abort_block *block = &aborts->blocks[aborts->count - 1];
    abort_list_add(&block->list, aborted);
    block->last_marker = aborted.marker_offset;
    block->lowest = least(block->lowest, aborted.first_offset);
    reach_back_to(aborts, aborted.first_offset);
}

void aborts_add_filed(struct aborts *aborts, struct abort_block block)
{
    require(aborts->filed_count == aborts->count);
    add_block(aborts, block);
    aborts->filed_count++;
    reach_back_to(aborts, block.lowest);
}

void aborts_note_filed(struct aborts *aborts, const struct aborts *saved)
{
    uint64_t end = saved->first_number + aborts_full_count(saved);
    while (aborts->first_number + aborts->filed_count < end)
        abort_list_release(&aborts->blocks[aborts->filed_count++].list);
}

uint32_t aborts_block_after(const struct aborts *aborts, int64_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = aborts->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (aborts->blocks[middle].last_marker >= offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void aborts_trim(struct aborts *aborts, int64_t offset)
{
    uint32_t gone = aborts_block_after(aborts, offset);
    if (gone == 0)
        return;
    for (uint32_t i = aborts->filed_count; i < gone; i++)
        abort_list_release(&aborts->blocks[i].list);
    aborts->count -= gone;
    aborts->filed_count -= least(gone, aborts->filed_count);
    aborts->first_number += gone;
    memmove(aborts->blocks, aborts->blocks + gone, aborts->count * sizeof *aborts->blocks);
}

bool aborts_find(const struct aborts *aborts, struct offset_range range, struct abort_list *found,
                 abort_loader *load, void *context)
{
    for (uint32_t place = aborts_block_after(aborts, range.from);
         place < aborts->count && aborts->blocks[place].reach < range.to; place++) {
        if (aborts->blocks[place].lowest >= range.to)
            continue;
        const struct abort_list *list = &aborts->blocks[place].list;
        if (place < aborts->filed_count)
            list = load ? load(aborts, place, context) : NULL;
        if (!list)
            return false;
        for (const struct aborted *each = list->all; each < list->all + list->count; each++)
            if (each->marker_offset >= range.from && each->first_offset < range.to)
                abort_list_add(found, *each);
    }
    return true;
}

struct aborts aborts_copy(const struct aborts *aborts, struct offset_range range)
{
    uint32_t place = aborts_block_after(aborts, range.from);
    struct aborts copy = {.first_number = aborts->first_number + place};
    for (; place < aborts->count && aborts->blocks[place].reach < range.to; place++) {
        const struct abort_block *block = &aborts->blocks[place];
        if (place < aborts->filed_count)
            aborts_add_filed(&copy, *block);
        for (uint32_t i = 0; i < block->list.count; i++)
            aborts_add(&copy, block->list.all[i]);
    }
    return copy;
}

void aborts_release(struct aborts *aborts)
{
    for (uint32_t i = aborts->filed_count; i < aborts->count; i++)
        abort_list_release(&aborts->blocks[i].list);
    free(aborts->blocks);
    *aborts = (struct aborts){};
}
