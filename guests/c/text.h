// A string that grows, for the SDK's own use.

#ifndef ALICE_TEXT_H
#define ALICE_TEXT_H

#include <stddef.h>

// Start with {0}. Once anything has been appended, `bytes` ends with a zero byte.
typedef struct {
    char *bytes;
    size_t length;
    size_t capacity;
} alice_text;

void alice_append_bytes(alice_text *text, const void *bytes, size_t length);
void alice_append(alice_text *text, const char *string);

// A copy in which each byte that is not UTF-8 is U+FFFD. Alice takes no other strings.
char *alice_utf8(const char *string);

#endif
