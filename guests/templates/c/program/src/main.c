// Copies standard input to standard output, in capitals.

#include <ctype.h>
#include <stdio.h>

int main(void) {
    for (int byte; (byte = getchar()) != EOF;) putchar(toupper(byte));
    return ferror(stdin) || fflush(stdout) != 0;
}
