/* Counts a static m68k program's opcodes with a Unicorn code hook, as a check on the agent. It gives the program
 * the same surroundings as pleat does. Usage: reference PROGRAM; prints "OPCODE COUNT" in decimal. */
#include <elf.h>
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicorn/unicorn.h>

enum { memory_size = 14 << 20, page = 4096 };

static uint8_t* memory;
static uint64_t counts[65536];
static uint32_t program_break, thread_pointer;

static void put(uint32_t address, uint32_t value) { memcpy(memory + address, &(uint32_t){htobe32(value)}, 4); }

static uint32_t get_register(uc_engine* cpu, int number) {
    uint32_t value = 0;
    uc_reg_read(cpu, number, &value);
    return value;
}

static void on_instruction(uc_engine* cpu, uint64_t address, uint32_t size, void* unused) {
    ++counts[memory[address] << 8 | memory[address + 1]];
}

static uint32_t system_call(uint32_t number, uint32_t first, uint32_t second, uint32_t third) {
    switch (number) {
    case 247: /* exit_group */
        for (int opcode = 0; opcode < 65536; ++opcode)
            if (counts[opcode] != 0) printf("%d %lu\n", opcode, counts[opcode]);
        exit(0);
    case 4: return third;                                               /* write */
    case 45: return first != 0 ? program_break = first : program_break; /* brk */
    case 116:                                                           /* sysinfo */
        put(first + 16, memory_size);
        put(first + 52, 1);
        return 0;
    case 125: return 0;                         /* mprotect */
    case 253: return 1;                         /* set_tid_address */
    case 333: return thread_pointer;            /* get_thread_area */
    case 334: return thread_pointer = first, 0; /* set_thread_area */
    case 352: return second;                    /* getrandom */
    default: return -38;                        /* ENOSYS */
    }
}

static void on_exception(uc_engine* cpu, uint32_t vector, void* unused) {
    if (vector != 32) abort();
    const uint32_t result = system_call(get_register(cpu, UC_M68K_REG_D0), get_register(cpu, UC_M68K_REG_D1),
                                        get_register(cpu, UC_M68K_REG_D2), get_register(cpu, UC_M68K_REG_D3));
    const uint32_t next = get_register(cpu, UC_M68K_REG_PC) + 2;
    uc_reg_write(cpu, UC_M68K_REG_D0, &result);
    uc_reg_write(cpu, UC_M68K_REG_PC, &next);
}

int main(int count, char** words) {
    static uint8_t file[4 << 20];
    if (count != 2 || fread(file, 1, sizeof file, fopen(words[1], "rb")) == 0) return 2;
    memory = memset(aligned_alloc(page, memory_size), 0, memory_size);
    const Elf32_Ehdr* const header = (Elf32_Ehdr*)file;
    const Elf32_Phdr* const parts = (Elf32_Phdr*)(file + be32toh(header->e_phoff));
    for (const Elf32_Phdr* part = parts; part < parts + be16toh(header->e_phnum); ++part) {
        if (be32toh(part->p_type) != PT_LOAD) continue;
        memcpy(memory + be32toh(part->p_vaddr), file + be32toh(part->p_offset), be32toh(part->p_filesz));
        program_break = (be32toh(part->p_vaddr) + be32toh(part->p_memsz) + page - 1) / page * page;
    }

    const uint32_t texts = memory_size - page, headers = be32toh(parts->p_vaddr) + be32toh(header->e_phoff);
    memset(memory + texts, '*', 16);
    strcpy((char*)memory + texts + 16, words[1]);
    const uint32_t start[] = {1,         texts + 16,
                              0,         0,
                              AT_PHDR,   headers,
                              AT_PHENT,  sizeof *parts,
                              AT_PHNUM,  be16toh(header->e_phnum),
                              AT_PAGESZ, page,
                              AT_RANDOM, texts,
                              AT_NULL,   0};
    const uint32_t stack = texts - sizeof start;
    for (size_t i = 0; i < sizeof start / 4; ++i) put(stack + 4 * i, start[i]);

    uc_engine* cpu;
    uc_hook hook;
    uc_open(UC_ARCH_M68K, UC_MODE_BIG_ENDIAN, &cpu);
    uc_ctl_set_cpu_model(cpu, UC_CPU_M68K_M68020);
    uc_mem_map_ptr(cpu, 0, memory_size, UC_PROT_ALL, memory);
    uc_reg_write(cpu, UC_M68K_REG_SR, &(uint32_t){0});
    uc_reg_write(cpu, UC_M68K_REG_A7, &stack);
    uc_hook_add(cpu, &hook, UC_HOOK_CODE, on_instruction, NULL, 1, 0);
    uc_hook_add(cpu, &hook, UC_HOOK_INTR, on_exception, NULL, 1, 0);
    fprintf(stderr, "%s\n", uc_strerror(uc_emu_start(cpu, be32toh(header->e_entry), 0, 0, 0)));
    return 1;
}
