/* Checks the reference page against the table. Runs from the repository's root. */
#include "common/settings/settings.h"
#include "tests/unit/sandbox.h"

static void the_reference_page_is_current(void **)
{
    g_autofree char *written = NULL;
    size_t length;
    FILE *page = open_memstream(&written, &length);
    settings_write_reference(page);
    fclose(page);

    g_autofree char *kept = NULL;
    assert_true(g_file_get_contents("docs/settings.md", &kept, NULL, NULL));
    if (strcmp(kept, written) != 0)
        fail_msg("docs/settings.md is stale; run build/millraced --reference > docs/settings.md");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_page_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
