#include "dataplane/descriptors.h"

#include <sys/resource.h>

#include "storage/segment_file.h"

enum {
    /* The default of vm.max_map_count, less room for everything else. */
    MOST_MAPPED_FILES = 20000,
    /* For listeners, the store, journals, mailboxes, and what helpers open for a moment. */
    SPARE = 64,
    SPARE_FOR_A_WORKER = 4,
    SPARE_FOR_A_FOLDER = 8,
};

struct descriptors descriptors_divide(const struct settings *settings)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    int limit = (int)least(files.rlim_cur, (rlim_t)INT32_MAX);
    int spare = SPARE + SPARE_FOR_A_WORKER * settings->worker_count +
                SPARE_FOR_A_FOLDER * settings->data_folder_count;

    /* Kafka's default stands for no choice. */
    bool is_chosen = settings->max_connections < INT32_MAX;
    int kept = least(is_chosen ? limit / 4 : limit / 2, 2 * MOST_MAPPED_FILES);
    int connections = least(settings->max_connections, limit - kept);
    /* Half as many again may be open while they are flushed, or wait in replies. */
    int segments = least((limit - connections - spare) / 3 * 2, MOST_MAPPED_FILES);
    return (struct descriptors){limit, connections, greatest(segments, settings->worker_count)};
}

bool descriptors_are_tight(const struct descriptors *descriptors)
{
    return segment_files_open() > descriptors->segments + descriptors->segments / 4;
}
