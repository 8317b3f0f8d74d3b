/* The rarer parts of the notation, on a declaration of the test's own. */
#include <setjmp.h>
#include <stdarg.h>

#include "common/wire/derive.h"
#include "tests/unit/common/wire/frames.h"

#include <cmocka.h>

#define GAUGE(FIELD)      \
    FIELD(uint16, port)   \
    FIELD(float64, level) \
    FIELD(bytes, blob)    \
    FIELD(int8, note, TAG(200))
WIRE_STRUCT(gauge, GAUGE)

#define PANEL(FIELD)                  \
    FIELD(gauge_pointer, present)     \
    FIELD(gauge_pointer, missing)     \
    FIELD(gauge_array, spare, TAG(1)) \
    FIELD(int16_array, marks, TAG(2), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(panel, PANEL)

static void assert_written(const struct panel *panel, bool flexible, GBytes *expected)
{
    struct output output = {};
    struct wire_writer writer = {.output = &output, .flexible = flexible};
    wire_write_panel(writer, panel, WIRE_PLAIN);
    g_autoptr(GBytes) actual = frames_from_output(&output);
    output_release(&output);
    assert_true(g_bytes_equal(actual, expected));
    assert_int_equal(wire_measure_panel(writer, panel, WIRE_PLAIN), g_bytes_get_size(expected));
}

/* The panel has these bytes, and so has what is read from them. */
static void assert_bytes(const struct panel *panel, bool flexible, const char *hex)
{
    g_autoptr(GBytes) expected = frames_from_hex(hex);
    assert_written(panel, flexible, expected);

    struct arena arena = {};
    struct wire_reader reader;
    wire_reader_init(&reader, g_bytes_get_data(expected, NULL), g_bytes_get_size(expected), &arena);
    reader.flexible = flexible;
    struct panel read = {};
    assert_true(wire_read_panel(&reader, &read, WIRE_PLAIN));
    assert_written(&read, flexible, expected);
    arena_release(&arena);
}

static void a_pointer_goes_behind_a_byte_that_says_whether_it_is_null(void **)
{
    struct panel panel = panel_defaults();
    panel.present = &(struct gauge){.port = 65000, .level = 1.5, .blob = {"\xaa", 1}};
    assert_bytes(&panel, false, "01 fde8 3ff8000000000000 00000001aa ff");
    assert_bytes(&panel, true, "01 fde8 3ff8000000000000 02aa 00 ff 00");
}

static void the_size_of_a_tag_includes_the_tags_inside_it(void **)
{
    struct panel panel = panel_defaults();
    panel.spare = (struct gauge_array){&(struct gauge){.note = 7}, 1};
    assert_bytes(&panel, true, "ff ff 01 01 11 02 0000 0000000000000000 01 01 c801 01 07");
}

static void empty_is_sent_where_the_default_is_null(void **)
{
    struct panel panel = panel_defaults();
    assert_int_equal(panel.marks.count, -1);
    panel.marks.count = 0;
    assert_bytes(&panel, true, "ff ff 01 02 01 01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pointer_goes_behind_a_byte_that_says_whether_it_is_null),
        cmocka_unit_test(the_size_of_a_tag_includes_the_tags_inside_it),
        cmocka_unit_test(empty_is_sent_where_the_default_is_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
