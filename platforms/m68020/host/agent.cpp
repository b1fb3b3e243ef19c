#include "platforms/m68020/host/agent.hpp"

#include "common/error.hpp"

#include <algorithm>

namespace pleat::m68020 {
namespace {

constexpr std::size_t most_tasks = 10'000;

Packet fields(std::initializer_list<u32> numbers) {
    Packet packet;
    for (const u32 number : numbers) packet.put(number);
    return packet;
}

std::string get_text(PacketReader& answer) {
    const PacketReader::Block block = answer.get_block();
    return {block.bytes, block.bytes + block.size};
}

std::vector<Extent> get_segments(PacketReader& answer) {
    std::vector<Extent> segments;
    while (!answer.at_end()) {
        const u32 address = answer.get();
        segments.push_back({address, address + answer.get()});
    }
    return segments;
}

} // namespace

void Counts::add(Counts&& later) {
    std::move(later.new_edges.begin(), later.new_edges.end(), std::back_inserter(new_edges));
    for (const auto& [edge, amount] : later.edges) edges[edge] += amount;
    for (const auto& [opcode, amount] : later.opcodes) opcodes[opcode] += amount;
    gaps |= later.gaps;
    if (later.registers) registers = later.registers;
}

Agent::Agent(Link& link) : link_(link) {
    PacketReader answer = link_.ask(Message::hello);
    if (answer.get() != protocol_version)
        fail("the agent on {} is from another release of pleat; use the one in share/pleat/agents", link_.name());
    identity_.system = static_cast<System>(answer.get());
    identity_.board = get_text(answer);
    identity_.processor = answer.get();
    identity_.exact_modes = answer.get();
    require(!answer.overrun() && !identity_.board.empty() && identity_.system <= System::amiga);
}

void Agent::require(bool sensible) const {
    if (!sensible) fail("the agent on {} gave a malformed answer; the program may have overwritten it", link_.name());
}

void Agent::start(const Plan& plan) {
    Packet request = fields({static_cast<u32>(plan.mode), plan.options, plan.patience_seconds * ticks_per_second,
                             plan.table, plan.capacity, static_cast<u32>(plan.scope.size())});
    for (const u32 entry : plan.scope) request.put(entry);
    link_.ask(Message::start, request);
    capacity_ = plan.capacity;
}

Agent::Status Agent::status() {
    PacketReader answer = link_.ask(Message::status);
    Status status{static_cast<State>(answer.get()), answer.get(), {}};
    if (status.state == State::trapped) status.registers.get(answer);
    require(!answer.overrun() && status.state <= State::abandoned);
    return status;
}

void Agent::read_new_edges(PacketReader& answer, Counts& counts) {
    while (const u32 tag = answer.get()) {
        const u32 words = (tag - 1) / 2;
        const bool straight = (tag - 1) % 2 != 0;
        require(words <= max_instruction_words && ++edges_known_ <= capacity_);
        Edge edge;
        edge.from = last_destination_ + (straight ? 0 : answer.get_difference());
        edge.to = edge.from + (straight ? 2 * words : answer.get_difference());
        last_destination_ = edge.to;
        const PacketReader::Block code = answer.get_raw(2 * words);
        for (u32 i = 0; i < code.size; i += 2) edge.code.push_back(code.bytes[i] << 8 | code.bytes[i + 1]);
        counts.new_edges.push_back(std::move(edge));
    }
}

void Agent::read_edge_counts(PacketReader& answer, Counts& counts) const {
    std::uint64_t next = 0;
    while (const u32 tag = answer.get()) {
        if (tag % 2 != 0) next += answer.get();
        const std::uint64_t end = next + tag / 2;
        const u32 amount = answer.get();
        require(end <= edges_known_);
        for (; next < end; ++next) counts.edges[static_cast<u32>(next)] += amount;
    }
}

void Agent::read_opcode_counts(PacketReader& answer, Counts& counts) {
    while (u32 tag = answer.get()) {
        std::uint64_t place = changed_now_.empty() ? 0 : changed_now_.back() + 1;
        if (tag == 1) {
            place += answer.get();
            tag = answer.get();
        } else {
            const auto earlier = std::ranges::lower_bound(changed_earlier_, place);
            place = earlier != changed_earlier_.end() ? *earlier : opcode_count;
        }
        require(place < opcode_count);
        changed_now_.push_back(static_cast<u16>(place));
        counts.opcodes[static_cast<u16>(place ^ 0x8000)] += tag - 1;
    }
}

bool Agent::report(Counts& counts) {
    PacketReader answer = link_.ask(Message::report);
    read_new_edges(answer, counts);
    read_edge_counts(answer, counts);
    read_opcode_counts(answer, counts);
    const bool whole = answer.get() != 0;
    if (whole) changed_earlier_ = std::exchange(changed_now_, {});
    if (whole) counts.gaps |= answer.get();
    if (whole && answer.get() != 0) counts.registers.emplace().get(answer);
    require(!answer.overrun());
    return whole;
}

Extent Agent::place(u32 address) {
    PacketReader answer = link_.ask(Message::place, fields({address}));
    const Extent memory{answer.get(), answer.get()};
    require(!answer.overrun() && memory.begin <= memory.end);
    return memory;
}

void Agent::write(u32 address, std::string_view bytes) {
    for (std::size_t done = 0; done < bytes.size(); done += max_block) {
        const std::string_view block = bytes.substr(done, max_block);
        Packet request = fields({static_cast<u32>(address + done)});
        request.put_block(block.data(), static_cast<u32>(block.size()));
        link_.ask(Message::write, request);
    }
}

void Agent::clear(u32 address, u32 size) {
    // A slow board must still answer in time.
    constexpr u32 piece = 1 << 20;
    for (u32 done = 0; done < size; done += piece)
        link_.ask(Message::clear, fields({address + done, std::min(size - done, piece)}));
}

std::string Agent::read(u32 address, u32 size) {
    std::string bytes;
    for (u32 done = 0; done < size; done += max_block) {
        PacketReader answer = link_.ask(Message::read, fields({address + done, std::min(size - done, max_block)}));
        bytes += get_text(answer);
    }
    require(bytes.size() == size);
    return bytes;
}

void Agent::resume(const Registers& registers) {
    Packet request;
    registers.put(request);
    link_.ask(Message::resume, request);
}

void Agent::hold(bool held) { link_.ask(Message::hold, fields({held})); }

std::vector<AmigaTask> Agent::tasks() {
    std::vector<AmigaTask> tasks;
    for (;;) {
        PacketReader answer = link_.ask(Message::tasks, fields({tasks.empty() ? 0 : tasks.back().address}));
        if (answer.at_end()) return tasks;
        while (!answer.at_end()) tasks.push_back({answer.get(), answer.get(), get_text(answer), get_text(answer), {}});
        require(!answer.overrun() && tasks.size() <= most_tasks);
    }
}

void Agent::select(AmigaTask& task) {
    PacketReader answer = link_.ask(Message::select, fields({task.address}));
    task.segments = get_segments(answer);
}

AmigaTask Agent::load(const std::string& file, const std::string& arguments) {
    Packet request;
    request.put_text(file.c_str());
    request.put_text(arguments.c_str());
    PacketReader answer = link_.ask(Message::load, request);
    return {answer.get(), answer.get(), file, file, get_segments(answer)};
}

} // namespace pleat::m68020
