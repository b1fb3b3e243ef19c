#include "common/error.hpp"
#include "common/files.hpp"
#include "common/held_child.hpp"
#include "common/text/text.hpp"
#include "platforms/m68020/host/line.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace pleat::m68020 {
namespace {

constexpr std::uint32_t mebibyte = 1 << 20;

struct Recipe {
    std::string name;
    std::string package;
    std::vector<std::string> command; ///< with the serial line on its standard input and output
};

std::string agent_file(std::string_view name) {
    std::string file = installed_file(fmt::format("share/pleat/agents/{}", name));
    if (access(file.c_str(), R_OK) != 0)
        fail("this pleat was built without the 68020 agents; install g++-m68k-linux-gnu and build it again");
    return file;
}

Recipe qemu(Extent program) {
    // Only the pages that the program touches take memory on the host.
    constexpr std::uint32_t heap = 512, most = 3300;
    const std::string size = std::to_string(std::min(program.end / mebibyte + heap, most));
    return {"QEMU",
            "qemu-system-misc",
            {"qemu-system-m68k", "-M", "virt", "-cpu", "m68020", "-m", size, "-nodefaults", "-display", "none", "-rtc",
             "clock=vm", "-chardev", "stdio,id=line,signal=off", "-serial", "chardev:line", "-kernel",
             agent_file("qemu.elf")}};
}

Recipe hatari(Extent program) {
    // Without a home, Hatari neither reads the user's settings nor writes any.
    Recipe recipe{"Hatari", "hatari", {"env", "HOME=/nonexistent", "SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy"}};
    recipe.command.emplace_back("hatari");
    constexpr std::pair<const char*, const char*> options[] = {
        {"--tos", "none"},
        {"--fpu", "68882"},
        {"--memsize", "14"},
        {"--cpu-exact", "off"},
        {"--compatible", "off"},
        {"--cpuclock", "32"},
        {"--fast-forward", "on"},
        {"--frameskips", "64"},
        {"--sound", "off"},
        {"--statusbar", "off"},
        {"--alert-level", "fatal"},
        {"--confirm-quit", "off"},
        {"--rs232-in", "/dev/stdin"},
        {"--rs232-out", "/dev/stdout"},
    };
    for (const auto& [option, value] : options) recipe.command.insert(recipe.command.end(), {option, value});
    // The agent needs an MMU to put memory where an Atari has none.
    const bool high = program.begin >= 16 * mebibyte;
    recipe.command.insert(recipe.command.end(), {"--cpulevel", high ? "3" : "2", "--mmu", high ? "on" : "off"});
    recipe.command.push_back(agent_file("hatari.prg"));
    return recipe;
}

class Emulator final : public Line {
public:
    explicit Emulator(Recipe recipe) : recipe_(std::move(recipe)), log_(memfd_create("emulator", MFD_CLOEXEC)) {
        int to[2], from[2];
        if (pipe2(to, O_CLOEXEC) != 0 || pipe2(from, O_CLOEXEC) != 0) fail_errno("cannot start {}", recipe_.name);
        const Descriptor its_input(to[0]), its_output(from[1]);
        output_ = Descriptor(to[1]);
        input_ = Descriptor(from[0]);
        for (const int ours : {input(), output()}) fcntl(ours, F_SETFL, O_NONBLOCK);
        HeldChild child(recipe_.command, Inheritance(), 0, [&] {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            setsid(); // Ctrl-C must leave it running until the last counts are in
            dup2(its_input.get(), STDIN_FILENO);
            dup2(its_output.get(), STDOUT_FILENO);
            dup2(log_.get(), STDERR_FILENO);
        });
        pid_ = child.pid();
        child.release();
    }
    ~Emulator() override { end(); }

    std::string name() const override { return recipe_.name; }
    int input() const override { return input_.get(); }
    int output() const override { return output_.get(); }

    std::string reopen() override {
        constexpr int not_found = 127;
        if (end() == not_found) fail("{} is not installed; Debian's package is {}", recipe_.name, recipe_.package);
        std::string said(1000, 0);
        said.resize(std::max<ssize_t>(pread(log_.get(), said.data(), said.size(), 0), 0));
        fail("{} ended by itself{}{}", recipe_.name, said.empty() ? "" : ": ", trimmed(said));
    }

private:
    /// Returns the status, which the signal no longer changes if it was ending anyway.
    int end() {
        int status = 0;
        if (pid_ != 0 && kill(pid_, SIGKILL) == 0) TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
        pid_ = 0;
        return shell_status(status);
    }

    Recipe recipe_;
    Descriptor log_;
    Descriptor input_;
    Descriptor output_;
    int pid_ = 0;
};

} // namespace

std::unique_ptr<Line> start_emulator(const TraceSettings& settings, Extent program) {
    // QEMU is the faster, but never traces changes of flow.
    const bool on_hatari = settings.emulator.empty() ? settings.mode == "flow" : settings.emulator == "hatari";
    return std::make_unique<Emulator>(on_hatari ? hatari(program) : qemu(program));
}

} // namespace pleat::m68020
