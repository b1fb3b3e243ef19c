#pragma once

#include "platforms/m68020/agent/core.hpp"

#include <stddef.h>

// The little of AmigaOS that the agent uses, all of it present in Kickstart 1.3.
namespace pleat::m68020::amiga {

#pragma pack(push, 2)

/// An address divided by four, as dos.library keeps them.
template <class Type>
struct Bcpl {
    u32 quarter;
    Type* get() const { return at<Type>(quarter << 2); }
};

struct Node {
    enum : u8 { task = 1, interrupt = 2, process = 13 };
    Node* next;
    Node* previous;
    u8 type;
    int8_t priority;
    const char* name;
};

struct List {
    Node* head;
    Node* tail;
    Node* last;
    u16 type;
};

struct Task {
    enum : u8 { has_extension = 8 };
    Node node;
    u8 flags;
    u8 unused_1[3];
    u32 allocated_signals;
    u8 unused_2[12];
    u32 extension; ///< AROS's ETask
    u8 unused_3[16];
    u32 stack_pointer;
    u32 stack_begin;
    u32 stack_end;
    u8 unused_4[8];
    List memory;
    u32 user_data;
};
static_assert(sizeof(Task) == 92 && offsetof(Task, stack_pointer) == 54);

/// A piece of a loaded program. The long before it holds its size, with that long and the link.
struct Segment {
    Bcpl<Segment> next;
};

struct CommandLine {
    u8 unused_1[16];
    Bcpl<u8> command_name; ///< its length comes first
    u8 unused_2[32];
    u32 stack_longs;
    u32 output;
    Bcpl<Segment> module;
};
static_assert(offsetof(CommandLine, module) == 60);

struct FileHandle {
    u8 unused[12];
    Bcpl<u8> buffer;
    u32 position;
    u32 end;
};

struct Process {
    Task task;
    u8 unused_1[36];
    Bcpl<Bcpl<Segment>> segment_lists;
    u8 unused_2[8];
    u32 number;
    u8 unused_3[12];
    Bcpl<FileHandle> input;
    u8 unused_4[12];
    Bcpl<CommandLine> command_line;
    u32 return_address;
    u8 unused_5[24];
    const char* arguments; ///< from dos.library 36 on
};
static_assert(offsetof(Process, command_line) == 172 && offsetof(Process, arguments) == 204);

struct Interrupt {
    Node node;
    void* data;
    Handler* code;
};

struct Library {
    u8 unused[20];
    u16 version;
};

struct Exec {
    Library library;
    u8 unused_1[254];
    Task* this_task;
    u8 unused_2[16];
    u16 processor_flags;
    u8 unused_3[52];
    List devices;
    u8 unused_4[42];
    List ready_tasks;
    List waiting_tasks;
};
static_assert(offsetof(Exec, processor_flags) == 296 && offsetof(Exec, devices) == 350);
static_assert(offsetof(Exec, waiting_tasks) == 420);

#pragma pack(pop)

struct Arguments {
    u32 d0, d1, d2, d3;
    const void *a0, *a1, *a2;
};

extern "C" {
extern Exec* exec;
extern Library* dos;
u32 call_library(const void* base, int offset, const Arguments& arguments);
/// Calls `function` in supervisor mode.
void call_supervised(Handler* function);
}

constexpr u32 control_c = 1 << 12;
constexpr u32 control_f = 1 << 15;

inline void disable() { call_library(exec, -120, {}); }
inline void enable() { call_library(exec, -126, {}); }
inline void forbid() { call_library(exec, -132, {}); }
inline void permit() { call_library(exec, -138, {}); }
inline Interrupt* set_int_vector(u32 number, Interrupt* interrupt) {
    return at<Interrupt>(call_library(exec, -162, {.d0 = number, .a1 = interrupt}));
}
inline void add_int_server(u32 number, Interrupt& server) { call_library(exec, -168, {.d0 = number, .a1 = &server}); }
inline void rem_int_server(u32 number, Interrupt& server) { call_library(exec, -174, {.d0 = number, .a1 = &server}); }
inline u32 alloc_mem(u32 size) { return call_library(exec, -198, {.d0 = size, .d1 = 1}); }
inline void free_mem(void* memory, u32 size) { call_library(exec, -210, {.d0 = size, .a1 = memory}); }
inline u32 largest_free_block() { return call_library(exec, -216, {.d1 = 1 << 17}); }
inline Node* find_name(List& list, const char* name) {
    return at<Node>(call_library(exec, -276, {.a0 = &list, .a1 = name}));
}
inline void add_task(Task& task, Handler* code) {
    call_library(exec, -282, {.a1 = &task, .a2 = reinterpret_cast<const void*>(code)});
}
inline void set_task_pri(Task& task, int priority) {
    call_library(exec, -300, {.d0 = static_cast<u32>(priority), .a1 = &task});
}
inline void clear_signals(u32 signals) { call_library(exec, -306, {.d1 = signals}); }
inline u32 wait(u32 signals) { return call_library(exec, -318, {.d0 = signals}); }
inline void signal(Task& task, u32 signals) { call_library(exec, -324, {.d0 = signals, .a1 = &task}); }
inline void rem_device(Node& device) { call_library(exec, -438, {.a1 = &device}); }
inline void* open_resource(const char* name) { return at<void>(call_library(exec, -498, {.a1 = name})); }
inline bool is_memory(u32 address) { return call_library(exec, -534, {.a1 = at<void>(address)}) != 0; }

inline u32 length(const char* text) {
    u32 size = 0;
    while (text[size] != 0) ++size;
    return size;
}
inline void print(const char* text) {
    const u32 output = call_library(dos, -60, {});
    if (output != 0) call_library(dos, -48, {.d1 = output, .d2 = address_of(text), .d3 = length(text)});
}
inline Bcpl<Segment> load_seg(const char* file) { return {call_library(dos, -150, {.d1 = address_of(file)})}; }
inline void unload_seg(Bcpl<Segment> segments) { call_library(dos, -156, {.d1 = segments.quarter}); }

inline Process* as_process(Task& task) {
    return task.node.type == Node::process ? reinterpret_cast<Process*>(&task) : nullptr;
}

/// No interrupt comes, and so no task runs or changes lists, while one of these lives.
struct Exclusion {
    Exclusion() { disable(); }
    ~Exclusion() { enable(); }
    Exclusion(const Exclusion&) = delete;
};

} // namespace pleat::m68020::amiga
