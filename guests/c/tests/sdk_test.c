// Runs natively, under sanitizers: `scripts/check-c`.

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "alice.h"

#define SAME(actual, expected) assert((actual) && strcmp(actual, expected) == 0)

static const char FORECAST[] =
    " { \"note\" : \"a \\\"}\\\" ,\\\\\", \"days\" : [ {\"sky\": \"grey\", \"wet\": true}, [],\n"
    "{\"sky\": \"\\u00e9\\u8336\\ud83e\\uded6\\n\\/\", \"wet\": false, \"low\": -1.5e1} ], \"k\\u0065y\": null }";

static void values_are_found_by_path(void) {
    SAME(alice_string(FORECAST, "note"), "a \"}\" ,\\");
    SAME(alice_string(FORECAST, "days.0.sky"), "grey");
    SAME(alice_string(FORECAST, "days.2.sky"), "é茶🫖\n/");
    SAME(alice_value(FORECAST, "days.1"), "[]");
    SAME(alice_value(FORECAST, "key"), "null");
    assert(alice_number(FORECAST, "days.2.low", 0) == -15);
    assert(alice_bool(FORECAST, "days.0.wet", false) && !alice_bool(FORECAST, "days.2.wet", true));
}

static void what_is_missing_or_of_another_type_gives_the_default(void) {
    const char *paths[] = {"sky", "not", "days.3", "days.1.0", "note.0", "days.sky"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) assert(!alice_value(FORECAST, paths[i]));
    assert(!alice_string(FORECAST, "key") && !alice_string(NULL, "key"));
    assert(alice_number(FORECAST, "note", 7) == 7 && alice_bool(FORECAST, "key", true));
}

static void broken_json_is_not_read_past_its_end(void) {
    for (size_t length = 0; length < strlen(FORECAST) - strlen("null }"); length++) {
        char *cut = calloc(length + 1, 1);
        memcpy(cut, FORECAST, length);
        assert(!alice_value(cut, "key"));
    }
    SAME(alice_string("\"\\ud83e \\u0000 \\u12\"", ""), "\uFFFD \uFFFD u12");
}

static void text_is_quoted_and_escaped(void) {
    SAME(alice_quote("\"é🫖\"\\\n\x01"), "\"\\\"é🫖\\\"\\\\\\n\\u0001\"");
    SAME(alice_quote("\xFF\xC3 \xED\xA0\x80"), "\"\uFFFD\uFFFD \uFFFD\uFFFD\uFFFD\"");
    SAME(alice_escape("a-b é&/"), "a-b%20%C3%A9%26%2F");
}

static alice_result pour(const char *arguments) {
    return alice_ok("%g cups", alice_number(arguments, "cups", 1));
}

static void tools_are_described_and_called(void) {
    const alice_tool tools[] = {
        {"pour", "Pours.", false, {{"cups", "integer", "How many.", true}, {.name = "tea"}}, pour}, {0}};
    const alice_addon pot = {.name = "pot", .capabilities = ALICE_JSON({"store": true}), .tools = tools};
    assert(alice_bool(alice_manifest(&pot), "capabilities.store", false));
    SAME(alice_value(alice_tools(&pot), "0.inputSchema.required"), "[\"tea\"]");
    SAME(alice_string(alice_tools(&pot), "0.inputSchema.properties.cups.type"), "integer");
    SAME(alice_call(&pot, "pour", ALICE_JSON({"cups": 2})).text, "2 cups");
    SAME(alice_call(&pot, "stir", "{}").failure, "not-found");
}

int main(void) {
    values_are_found_by_path();
    what_is_missing_or_of_another_type_gives_the_default();
    broken_json_is_not_read_past_its_end();
    text_is_quoted_and_escaped();
    tools_are_described_and_called();
}
