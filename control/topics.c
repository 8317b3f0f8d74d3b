/* A change is a plan of edits, carried out in steps, each of which calls next_step when it has
 * ended:
 *
 *   place new partitions > make their logs and commit > attach and reconfigure at the owners
 *     > publish the catalog > detach deleted topics at the owners > put their folders in the trash
 *
 * So no worker ever sends an operation to a partition that its owner has yet to hear of. The trash
 * is emptied by a helper of its own, which nothing waits for.
 */
#include "control/topics_private.h"

#include "common/hash.h"
#include "common/memory.h"
#include "dataplane/partition.h"
#include "storage/folder.h"

static void next_step(void *context)
{
    struct topics *topics = context;
    (*topics->steps++)(topics);
}

static void run_steps(struct topics *topics, const topics_step *steps)
{
    topics->steps = steps;
    next_step(topics);
}

static int index_of_fewest(const int *counts, int length)
{
    int fewest = 0;
    for (int i = 1; i < length; i++)
        if (counts[i] < counts[fewest])
            fewest = i;
    return fewest;
}

/* Counts a topic's partitions from `first` on as come or gone. */
static void count_partitions(struct topics *topics, const struct topic *topic, int32_t first,
                             int change)
{
    for (int32_t i = first; i < topic->partition_count; i++) {
        topics->partitions_by_worker[topic->placements[i].owner] += change;
        topics->partitions_by_folder[topic->placements[i].folder] += change;
        topics->partition_total += change;
    }
}

/* Each new partition goes to the folder that has the fewest by then. */
static void choose_folders(struct topics *topics)
{
    int counts[SETTINGS_MAX_DATA_FOLDERS];
    memcpy(counts, topics->partitions_by_folder, sizeof counts);
    topic_edits_for_each(edit, topics->plan.edits) {
        for (int32_t i = topic_edit_count_before(edit); i < topic_edit_count_after(edit); i++) {
            int folder = index_of_fewest(counts, topics->broker->settings->data_folder_count);
            edit->after->placements[i].folder = folder;
            counts[folder]++;
        }
    }
    next_step(topics);
}

/* A topic's partitions go round the workers, from the one that has the fewest. */
static void choose_owners(struct topics *topics, const struct topic_edit *edit)
{
    int worker_count = topics->broker->settings->worker_count;
    struct placement *placements = edit->after->placements;
    int32_t first = topic_edit_count_before(edit);
    for (int32_t i = first; i < edit->after->partition_count; i++)
        placements[i].owner = i > 0 ? (placements[i - 1].owner + 1) % worker_count
                                    : index_of_fewest(topics->partitions_by_worker, worker_count);
    count_partitions(topics, edit->after, first, 1);
}

static void call_owners(struct topics *topics, void (*run)(struct worker_call *call))
{
    if (topics->subjects->len > 0)
        dataplane_broadcast(topics->broker->dataplane, run, topics->subjects, next_step, topics);
    else
        next_step(topics);
}

static void attach(struct topics *topics)
{
    g_ptr_array_set_size(topics->subjects, 0);
    topic_edits_for_each(edit, topics->plan.edits) {
        if (edit->after) {
            choose_owners(topics, edit);
            g_ptr_array_add(topics->subjects, edit->after);
        }
    }
    call_owners(topics, partitions_attach);
}

static void detach(struct topics *topics)
{
    g_ptr_array_set_size(topics->subjects, 0);
    topic_edits_for_each(edit, topics->plan.edits) {
        if (!edit->after) {
            count_partitions(topics, edit->before, 0, -1);
            topics_release_name(topics, edit->before->name);
            g_ptr_array_add(topics->subjects, edit->before);
        }
    }
    call_owners(topics, partitions_detach);
}

static void adopt_catalog(void *context)
{
    struct topics *topics = context;
    catalog_release(topics->catalog);
    topics->catalog = topics->next_catalog;
    topics->broker->defaults = topics->plan.defaults;
    next_step(topics);
}

static void publish(struct topics *topics)
{
    const struct catalog *old = topics->catalog;
    g_autoptr(GPtrArray) all = g_ptr_array_sized_new(old->topic_count + topics->plan.edits->len);
    for (int i = 0; i < old->topic_count; i++) {
        const struct topic_edit *edit = topic_plan_edit_of(&topics->plan, old->topics[i]);
        if (!edit || edit->after)
            g_ptr_array_add(all, edit ? edit->after : old->topics[i]);
    }
    topic_edits_for_each(edit, topics->plan.edits)
        if (!edit->before)
            g_ptr_array_add(all, edit->after);
    topics->next_catalog = catalog_new((struct topic **)all->pdata, (int)all->len);
    catalog_publish(topics->next_catalog, topics->broker->dataplane, adopt_catalog, topics);
}

static void log_edit(const struct topic_edit *edit)
{
    int32_t before = topic_edit_count_before(edit), after = topic_edit_count_after(edit);
    if (before == after)
        return;
    const struct topic *topic = edit->after ? edit->after : edit->before;
    const char *verb = before == 0 ? "created" : after == 0 ? "deleted" : "grew";
    log_info("%s topic %s, id %s, %s %d partition%s", verb, topic->name,
             uuid_format(topic->id).text, before && after ? "to" : "with", topic->partition_count,
             topic->partition_count == 1 ? "" : "s");
}

static void announce(struct topics *topics)
{
    topic_edits_for_each(edit, topics->plan.edits) {
        log_edit(edit);
        for (GSList *link = topics->observers; link; link = link->next) {
            struct topic_observer *observer = link->data;
            observer->changed(observer, edit->before, edit->after);
        }
    }
    next_step(topics);
}

struct emptying {
    struct job job;
    const struct broker *broker;
};

static void empty_trash_now(struct job *job)
{
    struct emptying *emptying = container_of(job, struct emptying, job);
    struct error error;
    for (int i = 0; i < emptying->broker->settings->data_folder_count; i++)
        if (folder_empty_trash(emptying->broker->folders[i], &error) < 0)
            log_error("cannot remove a deleted topic's files: %s", error.text);
    free(emptying);
}

/* Any thread. */
static void empty_trash(struct topics *topics)
{
    struct emptying *emptying = memory_alloc(sizeof *emptying);
    *emptying = (struct emptying){{.run = empty_trash_now}, topics->broker};
    job_submit(&topics->trash_lane.executor, &emptying->job);
}

static void end_change(struct topics *topics);

static void end_job(struct job *job)
{
    struct topics *topics = container_of(job, struct topics, job);
    if (topics->failed)
        end_change(topics);
    else
        next_step(topics);
}

static void on_store_lane(struct topics *topics, void (*run)(struct job *job))
{
    topics->job = (struct job){.run = run, .done = end_job};
    job_submit(&topics->broker->store_lane.executor, &topics->job);
}

static void apply_files(struct job *job)
{
    struct topics *topics = container_of(job, struct topics, job);
    topics->failed = topic_files_apply(topics->broker, topics->plan.edits, topics->plan.writes,
                                       &topics->error) < 0;
}

static void apply(struct topics *topics)
{
    on_store_lane(topics, apply_files);
}

/* The topics are gone already, and the next start tries again, so this does not fail the change. */
static void discard_files(struct job *job)
{
    struct topics *topics = container_of(job, struct topics, job);
    if (topic_files_discard(topics->broker, topics->plan.edits, &topics->error) < 0)
        log_error("cannot remove a deleted topic's files: %s", topics->error.text);
    empty_trash(topics);
}

/* The subjects are those that detach has left. */
static void discard(struct topics *topics)
{
    if (topics->subjects->len > 0)
        on_store_lane(topics, discard_files);
    else
        next_step(topics);
}

static void clear_plan(struct topics *topics)
{
    struct topic_plan *plan = &topics->plan;
    topic_edits_for_each(edit, plan->edits) {
        if (edit->before)
            topic_release(edit->before);
        if (edit->after)
            topic_release(edit->after);
    }
    g_array_set_size(plan->edits, 0);
    g_array_set_size(plan->writes, 0);
    g_hash_table_remove_all(plan->positions);
    plan->new_partitions = 0;
    plan->defaults = topics->broker->defaults;
}

static void finish_change(struct topics *topics)
{
    if (topics->failed) {
        log_error("cannot change topics: %s", topics->error.text);
        topic_edits_for_each(edit, topics->plan.edits)
            if (!edit->before)
                topics_release_name(topics, edit->after->name);
    }
    clear_plan(topics);
    struct topic_change *change = g_queue_pop_head(&topics->changes);
    change->ended(change, topics->failed ? &topics->error : NULL);
    topics->failed = false;
}

static void report_done(struct topics *topics)
{
    topics->done(topics->done_context);
}

static void begin_changes(struct topics *topics)
{
    static const topics_step change_steps[] = {choose_folders, apply,  attach,  publish,
                                               announce,       detach, discard, end_change};
    static const topics_step stop_steps[] = {detach, report_done};
    topics->busy = true;
    for (struct topic_change *change; (change = g_queue_peek_head(&topics->changes));) {
        change->plan(change);
        if (change == &topics->stop || topics->plan.edits->len + topics->plan.writes->len > 0) {
            run_steps(topics, change == &topics->stop ? stop_steps : change_steps);
            return;
        }
        finish_change(topics);
    }
    topics->busy = false;
}

static void end_change(struct topics *topics)
{
    finish_change(topics);
    begin_changes(topics);
}

void topics_change(struct topics *topics, struct topic_change *change)
{
    g_queue_push_tail(&topics->changes, change);
    if (!topics->busy)
        begin_changes(topics);
}

void topics_observe(struct topics *topics, struct topic_observer *observer)
{
    topics->observers = g_slist_append(topics->observers, observer);
}

const struct catalog *topics_catalog(const struct topics *topics)
{
    return topics->catalog;
}

static void topics_free(struct topics *topics)
{
    clear_plan(topics);
    g_array_unref(topics->plan.edits);
    g_array_unref(topics->plan.writes);
    g_hash_table_unref(topics->plan.positions);
    g_ptr_array_unref(topics->subjects);
    g_queue_clear(&topics->changes);
    g_slist_free(topics->observers);
    g_hash_table_unref(topics->folded_names);
    catalog_release(topics->catalog);
    free(topics);
}

struct topics *topics_open(struct broker *broker, struct error *error)
{
    struct topics *topics = memory_new(struct topics);
    topics->broker = broker;
    topics->catalog = catalog_new(NULL, 0);
    topics->folded_names = g_hash_table_new_full(hash_text, g_str_equal, g_free, g_free);
    topics->subjects = g_ptr_array_new();
    topics->plan =
        (struct topic_plan){.edits = g_array_new(false, false, sizeof(struct topic_edit)),
                            .positions = g_hash_table_new(NULL, NULL),
                            .defaults = broker->defaults,
                            .writes = g_array_new(false, false, sizeof(struct store_write))};
    /* Changes wait for the start to end. */
    topics->busy = true;
    if (topic_files_open(broker, topics->plan.edits, error) == 0)
        return topics;
    topics_free(topics);
    return NULL;
}

static void end_start(struct topics *topics)
{
    const struct settings *settings = topics->broker->settings;
    g_autoptr(GString) paths = g_string_new(settings->data_folders[0]);
    for (int i = 1; i < settings->data_folder_count; i++)
        g_string_append_printf(paths, ", %s", settings->data_folders[i]);
    log_info("node %d of cluster %s has %d topics and %d partitions in %s", settings->node_id,
             topics->broker->cluster_id.text, topics->catalog->topic_count, topics->partition_total,
             paths->str);
    topic_edits_for_each(edit, topics->plan.edits)
        topics_claim_name(topics, edit->after->name);
    clear_plan(topics);
    report_done(topics);
    begin_changes(topics);
}

void topics_start(struct topics *topics, void (*done)(void *context), void *context)
{
    static const topics_step steps[] = {attach, publish, end_start};
    helper_lane_init(&topics->trash_lane, helpers_start("trash", 1),
                     dataplane_mailbox(topics->broker->dataplane));
    empty_trash(topics);
    topics->done = done;
    topics->done_context = context;
    run_steps(topics, steps);
}

/* Every topic leaves the workers as if it were deleted, but that is not committed. */
static void plan_stop(struct topic_change *change)
{
    struct topics *topics = container_of(change, struct topics, stop);
    for (int i = 0; i < topics->catalog->topic_count; i++)
        topics_plan_deletion(topics, topics->catalog->topics[i]);
}

void topics_stop(struct topics *topics, void (*done)(void *context), void *context)
{
    topics->stop.plan = plan_stop;
    topics->done = done;
    topics->done_context = context;
    topics_change(topics, &topics->stop);
}

int topics_close(struct topics *topics, struct error *error)
{
    int result = topic_files_close(topics->broker, topics->plan.edits, error);
    helpers_stop(topics->trash_lane.pool);
    topics_free(topics);
    return result;
}
