#pragma once

#include "platforms/m68020/host/link.hpp"

#include <map>

namespace pleat::m68020 {

/// The instruction at `from`, and where it led.
struct Edge {
    u32 from = 0;
    u32 to = 0;
    std::vector<u16> code; ///< at least the whole instruction; none for a call from outside the scope
};

/// What the agent has counted since these were last taken.
struct Counts {
    std::vector<Edge> new_edges; ///< numbered on from the earlier ones
    std::map<u32, std::uint64_t> edges;
    std::map<u16, std::uint64_t> opcodes; ///< beyond those of the edges
    u32 gaps = 0;
    std::optional<Registers> registers;

    void add(Counts&& later);
};

struct AmigaTask {
    u32 address = 0;
    u32 number = 0; ///< of a shell process
    std::string name;
    std::string command;
    std::vector<Extent> segments; ///< once it is chosen
};

/// The messages of protocol.hpp as calls. They fail on an answer that makes no sense.
class Agent {
public:
    /// Says hello.
    explicit Agent(Link& link);

    struct Identity {
        System system = System::bare_metal;
        std::string board;
        u32 processor = 0;
        u32 exact_modes = 0;
    };
    const Identity& identity() const { return identity_; }

    struct Plan {
        Mode mode = Mode::all;
        u32 options = 0;
        u32 patience_seconds = 0;
        u32 table = 0;
        u32 capacity = 0;
        std::vector<u32> scope;
    };
    void start(const Plan& plan);
    void stop() { link_.ask(Message::stop); }

    struct Status {
        State state = State::idle;
        u32 code = 0;
        Registers registers;
    };
    Status status();
    /// Adds the next part of a sweep to `counts`, and returns whether that was its last.
    bool report(Counts& counts);

    /// The free memory, for a program linked at `address`.
    Extent place(u32 address);
    void write(u32 address, std::string_view bytes);
    void clear(u32 address, u32 size);
    std::string read(u32 address, u32 size);
    void resume(const Registers& registers);
    void hold(bool held);

    std::vector<AmigaTask> tasks();
    void select(AmigaTask& task);
    AmigaTask load(const std::string& file, const std::string& arguments);

private:
    void require(bool sensible) const;
    void read_new_edges(PacketReader& answer, Counts& counts);
    void read_edge_counts(PacketReader& answer, Counts& counts) const;
    void read_opcode_counts(PacketReader& answer, Counts& counts);

    Link& link_;
    Identity identity_;
    u32 capacity_ = 0;
    u32 edges_known_ = 0;
    u32 last_destination_ = 0;
    /// The places of the opcode counters that the last sweep and this one have told of.
    std::vector<u16> changed_earlier_, changed_now_;
};

} // namespace pleat::m68020
