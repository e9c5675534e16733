// Finds values in JSON text without building a tree. It does not validate, and on broken JSON it
// never reads past the end.

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "alice.h"
#include "text.h"

#define SPACE " \t\r\n"

static const char ESCAPES[] = "bfnrt\"\\", ESCAPED[] = "\b\f\n\r\t\"\\";

static const char *skip_space(const char *at) { return at + strspn(at, SPACE); }

// Just past the string that opens at `at`, or NULL if it never closes.
static const char *string_end(const char *at) {
    for (at++; *at != '"'; at++) {
        if (*at == '\\') at++;
        if (!*at) return NULL;
    }
    return at + 1;
}

// Just past the value that starts at `at`, or NULL if there is none.
static const char *value_end(const char *at) {
    if (*at == '"') return string_end(at);
    if (*at != '{' && *at != '[') {
        size_t length = strcspn(at, ",:]}" SPACE);
        return length ? at + length : NULL;
    }
    for (size_t depth = 0; at && *at; at = *at == '"' ? string_end(at) : at + 1) {
        if (*at == '{' || *at == '[') depth++;
        if ((*at == '}' || *at == ']') && --depth == 0) return at + 1;
    }
    return NULL;
}

// The code of the \uXXXX at `at`, or -1.
static long utf16_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)at[2 + i])) return -1;
        digits[i] = at[2 + i];
    }
    return strtol(digits, NULL, 16);
}

static void append_character(alice_text *text, long code) {
    // A zero would cut the string short.
    if (code == 0 || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    static const unsigned char FIRST[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char bytes[4] = {(unsigned char)(FIRST[more] | code >> 6 * more)};
    for (int i = 1; i <= more; i++) bytes[i] = 0x80 | (code >> 6 * (more - i) & 0x3F);
    alice_append_bytes(text, bytes, (size_t)more + 1);
}

static char *unquote(const char *at) {
    const char *end = at && *at == '"' ? string_end(at) : NULL;
    if (!end) return NULL;
    alice_text text = {0};
    alice_append(&text, "");
    for (at++; at < end - 1;) {
        long code = utf16_unit(at);
        if (code >= 0) {
            at += 6;
            long low = utf16_unit(at);
            if (code >> 10 == 0xD800 >> 10 && low >= 0xDC00 && low < 0xE000) {
                code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
                at += 6;
            }
            append_character(&text, code);
        } else if (*at == '\\') {
            const char *escape = strchr(ESCAPES, at[1]);
            alice_append_bytes(&text, escape ? &ESCAPED[escape - ESCAPES] : at + 1, 1);
            at += 2;
        } else {
            alice_append_bytes(&text, at++, 1);
        }
    }
    return text.bytes;
}

// What an object has under a key, or an array at an index.
static const char *child(const char *at, const char *key, size_t key_length) {
    bool is_object = *at == '{';
    if (!is_object && *at != '[') return NULL;
    size_t index = 0;
    do {
        at = skip_space(at + 1);
        char *name = is_object ? unquote(at) : alice_format("%zu", index++);
        if (!name) return NULL;
        bool is_wanted = strlen(name) == key_length && memcmp(name, key, key_length) == 0;
        free(name);
        if (is_object) {
            at = skip_space(string_end(at));
            if (*at != ':') return NULL;
            at = skip_space(at + 1);
        }
        const char *end = value_end(at);
        if (!end) return NULL;
        if (is_wanted) return at;
        at = skip_space(end);
    } while (*at == ',');
    return NULL;
}

static const char *find(const char *json, const char *path) {
    const char *at = json ? skip_space(json) : NULL;
    while (at && *path) {
        size_t length = strcspn(path, ".");
        at = child(at, path, length);
        path += length + (path[length] == '.');
    }
    return at;
}

const char *alice_string(const char *json, const char *path) { return unquote(find(json, path)); }

double alice_number(const char *json, const char *path, double otherwise) {
    const char *at = find(json, path);
    return at && (*at == '-' || isdigit((unsigned char)*at)) ? strtod(at, NULL) : otherwise;
}

bool alice_bool(const char *json, const char *path, bool otherwise) {
    const char *at = find(json, path);
    if (at && strncmp(at, "true", 4) == 0) return true;
    return at && strncmp(at, "false", 5) == 0 ? false : otherwise;
}

const char *alice_value(const char *json, const char *path) {
    const char *at = find(json, path);
    const char *end = at ? value_end(at) : NULL;
    return end ? alice_format("%.*s", (int)(end - at), at) : NULL;
}

const char *alice_quote(const char *string) {
    char *valid = alice_utf8(string);
    alice_text text = {0};
    alice_append(&text, "\"");
    for (const char *at = valid; *at; at++) {
        const char *escaped = strchr(ESCAPED, *at);
        char piece[7] = {*at};
        if (escaped) {
            snprintf(piece, sizeof piece, "\\%c", ESCAPES[escaped - ESCAPED]);
        } else if ((unsigned char)*at < ' ') {
            snprintf(piece, sizeof piece, "\\u%04x", (unsigned char)*at);
        }
        alice_append(&text, piece);
    }
    alice_append(&text, "\"");
    free(valid);
    return text.bytes;
}
