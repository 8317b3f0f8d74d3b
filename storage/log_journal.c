/* How a host's logs share their journals. For each journal the host has one commit under way at
 * most, and the next takes all the logs that have come to wait meanwhile, with whatever they have
 * written by the time that it starts. */
#include "storage/log_private.h"

#include "common/memory.h"

struct log_committer {
    struct log_committer *next;
    struct log_host *host;
    int journal_number;
    struct list waiting;
    bool busy;
    struct job job;
    struct journal_commit commit;
};

void log_join_journal(struct log *log, struct journal *journal, struct journal_key key)
{
    require(!log->host && !log->journal);
    log->journal = journal;
    log->flush.request.member = journal_member_new(journal, key, log->offsets.durable);
}

static struct log_committer *committer_of(const struct log *log)
{
    struct log_host *host = log->host;
    int number = journal_options(log->journal)->number;
    struct log_committer *committer = host->committers;
    while (committer && committer->journal_number != number)
        committer = committer->next;
    if (!committer) {
        committer = memory_isolated(sizeof *committer);
        committer->next = host->committers;
        committer->host = host;
        committer->journal_number = number;
        list_init(&committer->waiting);
        host->committers = committer;
    }
    return committer;
}

static void plan_commit(const struct log_committer *committer)
{
    struct log_host *host = committer->host;
    if (committer->busy || list_is_empty(&committer->waiting))
        return;
    if (host->options.plan_commits)
        host->options.plan_commits(host->options.context);
    else
        log_host_commit(host);
}

static void run_commit(struct job *job)
{
    journal_commit_await(&container_of(job, struct log_committer, job)->commit);
}

static void end_commit(struct job *job)
{
    struct log_committer *committer = container_of(job, struct log_committer, job);
    for (struct journal_request *request = committer->commit.requests, *next; request;
         request = next) {
        next = request->next;
        log_flush_end_request(container_of(request, struct log, flush.request));
    }
    committer->busy = false;
    plan_commit(committer);
}

static void start_commit(struct log_committer *committer)
{
    const struct log_host_options *options = &committer->host->options;
    struct journal_commit *commit = &committer->commit;
    *commit = (struct journal_commit){.upkeep = options->flushes};
    for (struct log *log; (log = list_pop(&committer->waiting, struct log, flush.link));) {
        if (!log_flush_begin_request(log))
            continue;
        commit->journal = log->journal;
        log->flush.request.next = commit->requests;
        commit->requests = &log->flush.request;
    }
    if (!commit->requests)
        return;
    committer->busy = true;
    committer->job = (struct job){.run = run_commit, .done = end_commit};
    journal_commit_announce(commit);
    job_submit(options->commits ? options->commits[committer->journal_number] : options->flushes,
               &committer->job);
}

void log_host_commit(struct log_host *host)
{
    for (struct log_committer *committer = host->committers; committer; committer = committer->next)
        if (!committer->busy)
            start_commit(committer);
}

void log_await_journal(struct log *log)
{
    if (!list_is_empty(&log->flush.link))
        return;
    struct log_committer *committer = committer_of(log);
    list_append(&committer->waiting, &log->flush.link);
    plan_commit(committer);
}

void log_host_free_committers(struct log_host *host)
{
    for (struct log_committer *committer = host->committers, *next; committer; committer = next) {
        require(!committer->busy && list_is_empty(&committer->waiting));
        next = committer->next;
        free(committer);
    }
}
