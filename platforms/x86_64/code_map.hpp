#pragma once

#include "common/fiber.hpp"
#include "platforms/x86_64/function_code.hpp"
#include "platforms/x86_64/landmarks.hpp"
#include "platforms/x86_64/references.hpp"

namespace pleat::x86 {

/// Decodes only the functions that are asked about, and those that seem to jump into them.
class CodeMap final : public arch::CodeMap {
public:
    explicit CodeMap(std::shared_ptr<const Module> module);
    CodeMap(const CodeMap&) = delete;

    const Module& module() const override { return *module_; }
    bool is_go() const override { return go_; }

    Landmarks& landmarks() override { return landmarks_; }

    /// Reads the tables that the first function's analysis would have to wait for.
    void read_tables();
    bool has_tables() const { return has_tables_; }
    /// Any thread may call this.
    const References& references();

    const FunctionCode& code(const Function& function) override;
    void decode_ahead(const Function& function) override;
    const Instruction* reachable_at(LinkAddress address) override;
    std::vector<const Function*> frame_users(const Function& function) override;
    /// The calls and jumps to the function, if nothing else can lead there.
    std::optional<std::vector<Offset>> ways_into(const Function& function);
    std::optional<Offset> stub_slot(Offset address) const override;

private:
    struct Entry {
        FunctionCode code;
        std::optional<std::vector<Offset>> table_targets;
        std::optional<bool> address_is_taken;
        bool opaque = false; ///< it jumps somewhere within itself that no table shows
        bool analysed = false;
    };

    using Transfers = std::vector<References::Transfer>;

    LockFreeLazy<Entry>& entry_of(const Function& function);
    /// Other threads may add entries, but only the daemon's own looks into them.
    Entry& decoded(const Function& function);
    void decode_sources(const Function& function, const Transfers& transfers);
    const std::vector<Offset>& table_targets(const Function& function);
    bool read_table(const Function& function, Offset table, std::optional<Offset> base, std::vector<Offset>& targets);
    bool leaves_frame(const FunctionCode& code, const Instruction& jump) const;
    std::vector<Offset> foreign_entries(const Function& function, FunctionCode& code, const Transfers& transfers);
    void mark_entries(const Function& function, Entry& entry, const Transfers& transfers);
    void analyse(const Function& function, Entry& entry, const Transfers& transfers);
    void fix_sequences(FunctionCode& code);
    void find_exits(const Function& function, FunctionCode& code);
    bool flags_read_from(Offset address) const;

    std::shared_ptr<const Module> module_;
    bool go_;
    Landmarks landmarks_{*this};
    Lazy<References> references_;
    bool has_tables_ = false;
    LockFreeLazy<std::vector<LockFreeLazy<Entry>>> entries_; ///< in the order of the module's functions
};

} // namespace pleat::x86
