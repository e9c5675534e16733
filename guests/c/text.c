// Making strings, and results from them.

#include "text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "alice.h"

static char *resize(char *bytes, size_t size) {
    bytes = realloc(bytes, size);
    if (!bytes) alice_panic("out of memory");
    return bytes;
}

void alice_append_bytes(alice_text *text, const void *bytes, size_t length) {
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * text->length + length + 1;
        text->bytes = resize(text->bytes, text->capacity);
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void alice_append(alice_text *text, const char *string) {
    alice_append_bytes(text, string, strlen(string));
}

// The length of the character at `at`, or 0 if it is not UTF-8.
static size_t character_length(const unsigned char *at) {
    if (at[0] < 0x80) return 1;
    if (at[0] < 0xC2 || at[0] > 0xF4) return 0;
    // These bounds rule out long spellings, surrogates, and whatever is past U+10FFFF.
    int least = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    int most = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < least || at[1] > most) return 0;
    size_t length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80) return 0;
    }
    return length;
}

char *alice_utf8(const char *string) {
    alice_text text = {0};
    alice_append(&text, "");
    while (*string) {
        size_t length = character_length((const unsigned char *)string);
        alice_append_bytes(&text, length ? string : "\xEF\xBF\xBD", length ? length : 3);
        string += length ? length : 1;
    }
    return text.bytes;
}

const char *alice_escape(const char *string) {
    alice_text text = {0};
    alice_append(&text, "");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        char piece[4];
        snprintf(piece, sizeof piece, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
        alice_append(&text, piece);
    }
    return text.bytes;
}

static char *format_list(const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) alice_panic("%s cannot be formatted", format);
    char *text = resize(NULL, (size_t)length + 1);
    vsnprintf(text, (size_t)length + 1, format, values);
    return text;
}

char *alice_format(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = format_list(format, values);
    va_end(values);
    return text;
}

alice_result alice_ok(const char *format, ...) {
    va_list values;
    va_start(values, format);
    alice_result result = {.text = format_list(format, values)};
    va_end(values);
    return result;
}

alice_result alice_fail(const char *code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    alice_result result = {.failure = code, .text = format_list(format, values)};
    va_end(values);
    return result;
}

void alice_panic(const char *format, ...) {
    fflush(stdout);
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    abort();
}
