// The host's side of the 68020: an agent's frames and answers, and the files that the user gives.
#include "daemon/collector.hpp"
#include "platforms/m68020/host/guest.hpp"
#include "platforms/m68020/host/profile.hpp"
#include "platforms/m68020/host/tasks.hpp"
#include "tests/fuzz/fuzzer.hpp"

#include <elf.h>
#include <fcntl.h>

namespace pleat::fuzz {
namespace {

using namespace m68020;

constexpr u32 code_address = 0x10000;
constexpr const char* some_templates = "A title\r\n$7000,$0EFF,\"MOVEQ\"\n $4e71 , $0 , NOP\n"
                                       "$4C00,$003F,$0400,$FBFF,\"64-bit product\" a comment\n";

std::string framed(const Packet& packet) {
    u8 bytes[max_frame];
    return {bytes, bytes + frame::encode(packet, bytes)};
}

/// After the first piece as noise, a frame of the last piece must come through.
void decode_frames(std::string_view input) {
    const auto parts = pieces(input);
    Packet sent;
    sent.put_block(parts.back().data(), static_cast<u32>(parts.back().size()));
    frame::Decoder decoder;
    const Packet* heard = nullptr;
    for (const char byte : std::string(parts.front()) + framed(sent)) heard = decoder.feed(static_cast<u8>(byte));
    require(heard && std::equal(sent.bytes, sent.bytes + sent.size, heard->bytes, heard->bytes + heard->size));
}

const Fuzzer agent_frames("agent_frames", decode_frames, [] {
    return Inputs{from_pieces({"AROS\n~}^~", "}~ fields"}), std::string(max_packet, '~')};
});

/// An agent that answers each request with the next piece, and refuses once they have run out. The first piece is
/// text that comes before any frame.
class ScriptedLine final : public Line {
public:
    explicit ScriptedLine(std::string_view input) : answers_(pieces(input)) { say(answers_.front()); }

    std::string name() const override { return "the line"; }
    std::string reopen() override { return ""; }
    int output() const override { return requests_.in.get(); }
    int input() const override {
        u8 bytes[max_frame];
        const ssize_t size = read(requests_.out.get(), bytes, sizeof bytes);
        for (ssize_t at = 0; at < size; ++at)
            if (const Packet* const request = decoder_.feed(bytes[at])) answer(*request);
        return replies_.out.get();
    }

private:
    struct Pipe {
        Pipe() {
            int ends[2];
            require(pipe2(ends, O_NONBLOCK) == 0);
            out = Descriptor(ends[0]);
            in = Descriptor(ends[1]);
        }
        Descriptor in, out;
    };

    void say(std::string_view bytes) const { require(write(replies_.in.get(), bytes.data(), bytes.size()) >= 0); }

    void answer(const Packet& request) const {
        const bool has_more = ++answered_ < answers_.size();
        Packet packet;
        packet.put(PacketReader(request).get());
        packet.put(static_cast<u32>(has_more ? Message::answer : Message::refusal));
        if (has_more) packet.put_raw(answers_[answered_].data(), static_cast<u32>(answers_[answered_].size()));
        say(framed(packet));
    }

    std::vector<std::string_view> answers_;
    Pipe requests_, replies_;
    mutable frame::Decoder decoder_;
    mutable std::size_t answered_ = 0;
};

std::string numbers(std::initializer_list<u32> fields) {
    Packet packet;
    for (const u32 field : fields) packet.put(field);
    return {packet.bytes, packet.bytes + packet.size};
}

std::string hello(System system) {
    return numbers({protocol_version, static_cast<u32>(system), 1, 'b', 68020, mode_bit(Mode::all)});
}

/// A byte chooses how it is traced.
void trace_amiga_task(std::string_view input) {
    const unsigned how = take_byte(input);
    Link link(std::make_unique<ScriptedLine>(input), 19200, second);
    Agent agent(link);
    const std::vector<AmigaTask> tasks = agent.tasks();
    task_table(tasks);
    AmigaTask task = find_task(tasks, "t");
    agent.select(task);
    agent.start({.capacity = 100});

    Outbox outbox;
    Collector sink(outbox, [] {});
    declare_opcodes(sink, true);
    const Routines routines({{code_address, code_address + 8, "_f"}, {code_address + 8, code_address + 99, "_g"}});
    const TaskId process = sink.tasks().process_started(1, short_name(task), -1);
    Profile profile(sink, {"templates", some_templates},
                    {process, routines, (how & 1) != 0, (how & 2) != 0, (how & 4) != 0});
    const Request request{1, metric::instructions, {.procedure = {"*"}, .further = {{"Opcode", {"*"}}}}};
    sink.series.add_request(request);
    profile.enable(request);
    while (agent.status().state == State::running) {
        Counts counts;
        while (!agent.report(counts)) continue;
        profile.add(std::move(counts));
        profile.send_rows();
        sink.tick(now());
    }
}

Inputs amiga_sessions() {
    const std::string running = numbers({static_cast<u32>(State::running), 0});
    const std::string call = numbers({3, 2 * code_address, 16}) + "\x61\x06", nop = numbers({4}) + "\x4e\x71";
    const std::string first_sweep = call + nop + numbers({0, 4, 7, 0, 1, 0xf000, 6, 0, 1, gap::untraced, 0});
    const std::string next_sweep = numbers({0, 3, 1, 9, 0, 4, 0, 1, 0, 1}) + std::string(Registers::count, '\1');
    return {from_pieces({"2AROS\n", hello(System::amiga), numbers({0x800, 1, 1, 't', 3, 'C', ':', 't'}), "",
                         numbers({code_address, 100}), "", running, first_sweep, running, next_sweep,
                         numbers({static_cast<u32>(State::ended), 0})})};
}

const Fuzzer agent_counts("agent_counts", trace_amiga_task, amiga_sessions);

/// One segment of code, and one symbol in it.
std::string tiny_executable() {
    constexpr u32 code_at = 84, names_at = 88, symbols_at = 92, sections_at = 124;
    const auto halves = [](u32 high, u32 low) { return high << 16 | low; };
    return big_endian({0x7f454c46, 0x01020100, 0, 0, halves(ET_EXEC, EM_68K), EV_CURRENT, code_address, 52, sections_at,
                       0, halves(52, 32), halves(1, 40), halves(4, 3)}) +
           big_endian({PT_LOAD, code_at, code_address, code_address, 4, 4, PF_X, 4}) +
           big_endian({0x4e714e75, 0x00660000}) +
           big_endian({0, 0, 0, 0, 1, code_address, 4, halves(STT_FUNC << 8, 1)}) + std::string(40, '\0') +
           big_endian({0, SHT_PROGBITS, SHF_EXECINSTR, code_address, code_at, 4, 0, 0, 2, 0}) +
           big_endian({0, SHT_SYMTAB, 0, 0, symbols_at, 32, 3, 1, 4, 16}) +
           big_endian({0, SHT_STRTAB, 0, 0, names_at, 4, 0, 0, 1, 0});
}

void read_executable(std::string_view input) {
    const Program program(scratch_file("elf", input));
    if (!Routines(program.symbols).at(program.entry)) fail("no routine is its entry");
}

const Fuzzer m68k_elf("m68k_elf", read_executable, [] { return Inputs{tiny_executable()}; });

/// The system calls that name no file and never sleep.
constexpr std::array harmless_calls{1,   3,   4,   6,   20,  37,  45,  54,  91,  116, 125, 140,
                                    146, 173, 174, 175, 192, 221, 235, 247, 253, 265, 352, 403};

void serve_program(std::string_view input) {
    static const Program program(scratch_file("program", tiny_executable()));
    Link link(std::make_unique<ScriptedLine>(input), 19200, second);
    Agent agent(link);
    GuestMemory memory(agent, program, true);
    memory.load(program, Inputs{"program"});
    const Descriptor file(open(scratch_file("standard", "some input").c_str(), O_RDWR));
    Guest guest(agent, std::move(memory), {file.get(), file.get(), file.get()});
    while (!guest.ending()) {
        const Agent::Status status = agent.status();
        if (status.code != vector::trap0 || std::ranges::count(harmless_calls, status.registers.value[0]) > 0)
            guest.serve(status.code, status.registers);
    }
}

Inputs bare_metal_sessions() {
    constexpr u32 data = code_address, stack = 0x300000;
    const auto trap = [](u32 number, std::initializer_list<u32> first_registers) {
        return numbers({static_cast<u32>(State::trapped), number}) + numbers(first_registers) +
               std::string(Registers::sp - first_registers.size(), '\0') + numbers({stack, code_address, 0});
    };
    const auto call = [&](std::initializer_list<u32> number_and_arguments) {
        return trap(vector::trap0, number_and_arguments);
    };
    const auto block = [](const std::string& bytes) { return numbers({static_cast<u32>(bytes.size())}) + bytes; };
    const auto session = [&](const Inputs& middle) {
        return from_pieces(
            {"", hello(System::bare_metal), numbers({0x1000, 0x400000}), "", "", from_pieces(middle), call({1, 0})});
    };
    const std::string done;
    return {
        session({call({45, 0x20000}), done, done}),
        session({call({192, 0, 0x3000, 3, 0x22}), done, done, call({91, 0x200000, 0x1000}), done}),
        session({call({3, 0, data, 4}), done, done, call({146, 1, data, 1}), block(big_endian({data, 2})), block("hi"),
                 done}),
        session({call({174, 4, data}), block(big_endian({code_address, 0, 0, 0, 0})), done, trap(vector::illegal, {}),
                 done, done, call({173}), block(std::string(4 * Registers::count, '\0')), done})};
}

const Fuzzer agent_calls("agent_calls", serve_program, bare_metal_sessions);

void read_templates(std::string_view input) {
    const Templates templates("templates", input);
    for (const std::size_t label : templates.match(std::array<u16, 2>{0x4c00, 0x0400}))
        require(label < templates.labels().size());
}

const Fuzzer templates("templates", read_templates, [] { return Inputs{some_templates}; });

void read_hunks(std::string_view input) {
    const std::array segments{Extent{code_address, code_address + 8}, Extent{0x20000, 0x20010}};
    const Routines routines(read_hunk_symbols(scratch_file("hunks", input), segments));
    for (const Routine& routine : routines.all())
        require(routine.address >= segments[0].begin && routine.end <= segments[1].end);
    routines.find("f*");
}

const Fuzzer hunks("hunks", read_hunks, [] {
    const std::string header = big_endian({0x3f3, 0, 2, 0, 1, 2, 4}), code = big_endian({0x3e9, 2, 0x4e71, 0x4e75});
    const std::string relocations = big_endian({0x3ec, 1, 0, 4, 0, 0x3fc, 0x10000, 0x40000});
    const std::string symbols = big_endian({0x3f0, 1, 0x5f660000, 0, 1, 0x5f670000, 4, 0});
    return Inputs{header + code + relocations + symbols + big_endian({0x3f1, 1, 0, 0x3f2, 0x3eb, 4, 0x3f2})};
});

} // namespace
} // namespace pleat::fuzz
