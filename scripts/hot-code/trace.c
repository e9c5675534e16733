// Preloaded into a program on x86-64 Linux, this notes which of its functions run.
//
// It puts a breakpoint on each offset in the file `offsets`, and takes it out when it is reached. It does
// so at the start, and again once the program has settled. Each hit adds "ROUND OFFSET" to the file `hits`.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc, PAGE = 4096, MOST_FUNCTIONS = 1 << 20, SECONDS_TO_SETTLE = 3 };

static unsigned char *program, *first_bytes;
static unsigned long offsets[MOST_FUNCTIONS];
static int count, hits;
static _Atomic int round_number;

static int find_program(struct dl_phdr_info *first, size_t size, void *unused) {
    (void)size, (void)unused;
    program = (unsigned char *)first->dlpi_addr;
    return 1;
}

static void note_hit(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    unsigned long offset = (unsigned char *)--*next - program;
    program[offset] = first_bytes[offset];
    char line[32];
    if (write(hits, line, snprintf(line, sizeof line, "%d %lx\n", round_number, offset)) < 0) abort();
}

static void set_breakpoints(void) {
    round_number++;
    for (int index = 0; index < count; index++) program[offsets[index]] = BREAKPOINT;
}

static void *set_them_again(void *unused) {
    sleep(SECONDS_TO_SETTLE);
    set_breakpoints();
    return unused;
}

__attribute__((constructor)) static void start(void) {
    // Its children are not traced.
    unsetenv("LD_PRELOAD");
    dl_iterate_phdr(find_program, NULL);
    FILE *listed = fopen(FOLDER "/offsets", "re");
    hits = open(FOLDER "/hits", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    while (listed && count < MOST_FUNCTIONS && fscanf(listed, "%lx", &offsets[count]) == 1) count++;
    if (count == 0 || hits < 0) abort();

    unsigned long low = offsets[0] / PAGE * PAGE, end = offsets[count - 1] + 1;
    first_bytes = calloc(end, 1);
    if (!first_bytes || mprotect(program + low, end - low, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
    for (int index = 0; index < count; index++) first_bytes[offsets[index]] = program[offsets[index]];
    struct sigaction action = {.sa_sigaction = note_hit, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    set_breakpoints();
    pthread_t later;
    if (pthread_create(&later, NULL, set_them_again, NULL)) abort();
}
