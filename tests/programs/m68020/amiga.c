/* An AmigaOS command. Its argument says what it does, and a file that appears in SYS: tells it when.
 *   now     calls `work` 3000 times and returns how many of its own traps it caught
 *   once    the same, at SYS:once
 *   repeat  calls `work` 100 times at each SYS:repeat
 *   twins   has a task called twin work at SYS:swap, and at once puts another at the same address
 *   idle    as now, but with a loop before and after that would take minutes if it were traced
 *   hog     calls `work` for ever without a pause, at a low priority
 *   share   calls `work` 100 times, while another task calls it 3000 times
 *   device  is a serial.device that holds the port until it is expunged, and then takes SYS:device
 *   break   sends Ctrl-C to pleat-agent at SYS:break */
void work(void);
long traps(void* trap_code);

static long call(void* base, long offset, long d0, long d1, const void* a1, const void* a2) {
    register long r0 __asm__("d0") = d0;
    register long r1 __asm__("d1") = d1;
    register const void* r9 __asm__("a1") = a1;
    register const void* r10 __asm__("a2") = a2;
    register void* r11 __asm__("a3") = 0;
    register void* r14 __asm__("a6") = base;
    __asm__ volatile("jsr (%%a6,%6.l)"
                     : "+r"(r0), "+r"(r1), "+r"(r9), "+r"(r10), "+r"(r11), "+r"(r14)
                     : "d"(offset)
                     : "a0", "cc", "memory");
    return r0;
}

enum {
    add_task = -282,
    find_task = -294,
    set_priority = -300,
    wait_for = -318,
    send_signal = -324,
    open_library = -408,
    add_device = -432,
    open_resource = -498
};
enum { allocate_unit = -6, free_unit = -12 };
enum { delete_file = -72, delay = -198 };
enum { control_c = 1 << 12 };

static void *exec, *dos, *misc;

static void await(const char* file) {
    do call(dos, delay, 0, 5, 0, 0);
    while (!call(dos, delete_file, 0, (long)file, 0, 0));
}

static void work_times(int times) {
    while (times-- > 0) work();
}

static void idle(void) {
    for (volatile long round = 0; round < 5000000; ++round) continue;
}

static void twin(void) {
    call(exec, wait_for, control_c, 0, 0, 0);
    work_times(3000);
}

/* Its priority is above ours, so it runs until it waits or ends. */
static void* add_twin(void) {
    static char task[92], stack[4096];
    for (volatile char* byte = task; byte < task + sizeof task; ++byte) *byte = 0;
    task[8] = task[9] = 1;
    *(const char**)(task + 10) = "twin";
    *(char**)(task + 58) = stack;
    *(char**)(task + 54) = *(char**)(task + 62) = stack + sizeof stack;
    *(char**)(task + 74) = task + 78;
    *(char**)(task + 82) = task + 74;
    call(exec, add_task, 0, 0, task, (void*)twin);
    return task;
}

static long expunge(void) {
    call(misc, free_unit, 0, 0, 0, 0);
    return 0;
}

static void add_serial_device(void) {
    enum { vectors = 24, expunge_vector = -18, jmp = 0x4ef9 };
    static short memory[32];
    char* const device = (char*)memory + vectors;
    *(short*)(device + expunge_vector) = jmp;
    *(void**)(device + expunge_vector + 2) = (void*)expunge;
    *(const char**)(device + 10) = "serial.device";
    misc = (void*)call(exec, open_resource, 0, 0, "misc.resource", 0);
    call(misc, allocate_unit, 0, 0, "serial.device", 0);
    call(exec, add_device, 0, 0, device, 0);
}

long start(const char* arguments) {
    exec = *(void* volatile*)4;
    dos = (void*)call(exec, open_library, 0, 0, "dos.library", 0);
    switch (arguments[0]) {
    case 'r':
        for (;;) {
            await("SYS:repeat");
            work_times(100);
        }
    case 't': {
        void* const task = add_twin();
        await("SYS:swap");
        call(exec, send_signal, control_c, 0, task, 0);
        add_twin();
        return call(exec, wait_for, 0, 0, 0, 0);
    }
    case 'd':
        add_serial_device();
        await("SYS:device");
        return call(exec, wait_for, 0, 0, 0, 0);
    case 'b':
        await("SYS:break");
        call(exec, send_signal, control_c, 0, (void*)call(exec, find_task, 0, 0, "pleat-agent", 0), 0);
        return 0;
    case 'i':
        idle();
        work_times(3000);
        idle();
        return traps((char*)call(exec, find_task, 0, 0, 0, 0) + 50);
    case 'h':
        await("SYS:hog");
        call(exec, set_priority, -1, 0, (void*)call(exec, find_task, 0, 0, 0, 0), 0);
        for (;;) work();
    case 's':
        work_times(50);
        call(exec, send_signal, control_c, 0, add_twin(), 0);
        work_times(50);
        return 0;
    case 'o': await("SYS:once"); break;
    }
    work_times(3000);
    return traps((char*)call(exec, find_task, 0, 0, 0, 0) + 50);
}
