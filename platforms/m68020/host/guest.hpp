#pragma once

#include "platforms/m68020/host/guest_memory.hpp"

namespace pleat::m68020 {

/// Stands in for Linux under a static program on bare metal: its system calls, its files and its signals.
class Guest {
public:
    static constexpr u32 pid = 1;

    /// `standard_files` become the program's descriptors 0 to 2.
    Guest(Agent& agent, GuestMemory memory, std::initializer_list<int> standard_files);

    /// Serves the exception and resumes the program, unless that has ended. A call that has to wait returns false
    /// after a moment, with the program still trapped, and goes on when served again.
    bool serve(u32 vector, Registers registers);

    struct Ending {
        int status = 0; ///< as a shell gives it
        int signal = 0;
        u32 address = 0;
    };
    const std::optional<Ending>& ending() const { return ending_; }

    /// The signal handlers entered since this was last emptied, which no traced instruction led to.
    std::vector<u32> handlers_entered;

private:
    /// Thrown by a call that cannot finish yet.
    struct MustWait {};

    void system_call(Registers& registers);
    u32 file_call(u32 number, const u32* arguments);
    u32 process_call(u32 number, const u32* arguments);

    int file(u32 descriptor) const;
    int directory(u32 descriptor) const;
    u32 open(u32 directory, u32 path, u32 flags, u32 mode);
    u32 read(u32 descriptor, u32 address, u32 size);
    u32 write(u32 descriptor, std::span<const u32> pieces);
    u32 describe_file(const u32* arguments);
    Nanos read_clock(u32 clock) const;
    void sleep(const u32* arguments, bool wide);

    u32 set_signal_action(u32 signal, u32 action, u32 earlier);
    /// A fault cannot be ignored.
    void deliver(int signal, bool fault, Registers& registers);

    Agent& agent_;
    GuestMemory memory_;
    std::vector<Descriptor> files_;
    std::map<u32, std::vector<u32>> signal_actions_;
    Nanos started_ = now();
    int pending_signal_ = 0;
    std::optional<Ending> ending_;

    // How far a waiting call has come.
    u32 written_ = 0;
    Nanos wake_time_ = 0;
};

} // namespace pleat::m68020
