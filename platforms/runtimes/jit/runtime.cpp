#include "platforms/runtimes/jit/runtime.hpp"

#include "platforms/runtimes/jit/file_reader.hpp"
#include "platforms/runtimes/jit/hints.hpp"
#include "platforms/runtimes/jit/names.hpp"
#include "platforms/runtimes/libc/libc.hpp"

#include <unordered_map>

namespace pleat::jit {
namespace {

/// So many samples in unnamed code, if they are a tenth of all, are worth a notice.
constexpr std::uint64_t samples_worth_notice = 30, share_worth_notice = 10;
constexpr std::size_t most_known = 16384;
/// For so long a blocked thread's stack is put off until its names have been read.
constexpr Nanos longest_delay = 5 * second;

/// 0 without glibc.
Address stream_list(std::span<const LoadedModule> modules) {
    for (const LoadedModule& loaded : modules) {
        if (!libc::is_glibc(*loaded.module)) continue;
        if (const auto list = loaded.symbol("_IO_list_all")) return *list;
    }
    return 0;
}

class NamedCode final : public Runtime {
public:
    explicit NamedCode(RuntimeHost& host) : host_(host) {}

    /// Any program can generate code.
    bool find() override { return true; }
    bool is_ready() override { return !lacked_names_ || now() - behind_since_ > longest_delay; }

    void read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) override {
        lacked_names_ = false;
        ++samples_;
        const std::vector<std::size_t> generated = generated_frames(stack, frames);
        if (generated.empty()) return;
        if (!files_) files_.emplace(host_.pid(), stream_list(host_.modules()));
        const bool is_reliable = files_->refresh();
        for (FollowedFile* const file : {&files_->perf_map(), &files_->jitdump()})
            for (const std::string& complaint : file->take_complaints()) host_.notice(complaint);
        if (!is_reliable) {
            lacked_names_ = true;
            if (behind_since_ == 0) behind_since_ = now();
            return;
        }
        behind_since_ = 0;

        const bool has_functions = !frames.empty();
        bool is_innermost_unnamed = false;
        for (const std::size_t index : generated) {
            if (const auto frame = frame_at(stack.positions[index], index, has_functions))
                frames.push_back(*frame);
            else if (index == 0)
                is_innermost_unnamed = true;
        }
        if (is_innermost_unnamed || frames.empty()) count_unnamed();
    }

private:
    struct Known {
        std::shared_ptr<const Code> code; ///< keeps its address from being used again
        ProcedureId procedure = any_procedure;
        std::string file;
    };

    /// Those that lie in no module, and that no other runtime has named.
    std::vector<std::size_t> generated_frames(const NativeStack& stack, std::span<const RuntimeFrame> named) const {
        const std::span<const LoadedModule> modules = host_.modules();
        std::vector<std::size_t> generated;
        for (std::size_t index = 0; index < stack.positions.size(); ++index) {
            const Address position = stack.positions[index];
            const auto module = std::ranges::upper_bound(modules, position, {}, &LoadedModule::end);
            if (module != modules.end() && module->begin <= position) continue;
            if (!std::ranges::binary_search(named, index, {}, &RuntimeFrame::native_frame)) generated.push_back(index);
        }
        return generated;
    }

    std::optional<RuntimeFrame> frame_at(Address position, std::size_t index, bool has_functions) {
        // Where the two differ, the jitdump file is the likelier to lag.
        const auto mapped = files_->perf_map().at(position), dumped = files_->jitdump().at(position);
        const bool agree =
            mapped && dumped && mapped->begin == dumped->begin && mapped->code->name == dumped->code->name;
        const auto& found = mapped && !agree ? mapped : dumped;
        if (!found) return std::nullopt;
        if (has_functions && is_python_trampoline(*found->code))
            return RuntimeFrame{host_.number(python_trampoline()), index};

        if (known_.size() == most_known) known_.clear();
        Known& known = known_[found->code.get()];
        if (!known.code) {
            const RuntimeFunction function = function_of(*found->code);
            known = {found->code, host_.number(function), function.file};
        }
        return RuntimeFrame{known.procedure, index, found->code->line_at(position - found->begin, known.file)};
    }

    void count_unnamed() {
        ++unnamed_;
        if (has_hinted_ || unnamed_ < samples_worth_notice || unnamed_ * share_worth_notice < samples_) return;
        has_hinted_ = true;
        host_.notice(unnamed_code_notice(host_.modules()));
    }

    RuntimeHost& host_;
    std::optional<FileReader> files_;
    std::unordered_map<const Code*, Known> known_;
    bool lacked_names_ = false; ///< the last stack did, since the files were still being read
    Nanos behind_since_ = 0;
    std::uint64_t samples_ = 0;
    std::uint64_t unnamed_ = 0;
    bool has_hinted_ = false;
};

} // namespace

std::unique_ptr<Runtime> make_runtime(RuntimeHost& host) { return std::make_unique<NamedCode>(host); }

} // namespace pleat::jit
