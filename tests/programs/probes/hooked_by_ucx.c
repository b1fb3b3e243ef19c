// Has UCX, which Debian's MPICH loads, report each munmap, as it does to its cache of RDMA registrations.
// Each line of input unmaps a page, and prints how many reports that gave.
#include <stdio.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>

static volatile int reports;

static void note(ucm_event_type_t type, ucm_event_t* event, void* data) { reports++; }

int main(void) {
    setlinebuf(stdout);
    if (ucm_set_event_handler(UCM_EVENT_MUNMAP, 0, note, NULL) != UCS_OK) return 1;
    puts("ready");
    for (int line = 1; getchar() != EOF; line++) {
        void* const page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        reports = 0;
        munmap(page, 4096);
        printf("%d: %d\n", line, reports);
    }
}
