#pragma once

#include "common/model/source.hpp"
#include "daemon/outbox.hpp"

namespace pleat {

/// This host's procedures and further hierarchies, by number. The roots are number 0.
class ResourceTable {
public:
    explicit ResourceTable(Outbox& outbox);

    /// These four are as in ResourceSink.
    ProcedureId number_procedure(Path path);
    void set_kind(ProcedureId procedure, CodeKind kind);
    void declare(const Hierarchy& hierarchy);
    RefinementId number_refinement(Refinement nodes);

    /// Nothing is announced before this. The machine must outlast every announcement.
    void take_kinds_from(const Machine& machine) { machine_ = &machine; }
    /// Sends a procedure's name and kind, unless they have been sent. Call it when a series or a stack refers to the
    /// procedure. Having a number is not enough, since a name that the user has mistyped gets one too.
    void announce(ProcedureId procedure);
    /// Until a procedure is seen with code of its own, its kind says that it is inlined.
    void note_frame(ProcedureId frame);
    void announce_library(const std::string& name, const std::string& file);

    const Path& procedure(ProcedureId id) const { return procedures_[id]; }
    const Refinement& refinement(RefinementId id) const { return refinements_[id]; }
    const Hierarchies& hierarchies() const { return hierarchies_; }
    /// Whether one of its hierarchies has an unknown_node.
    bool is_partial(RefinementId id) const;

private:
    /// Counts from 0 in order of first use.
    template <class Value>
    class Numbering {
    public:
        std::uint32_t number(Value value) {
            const auto [entry, is_new] = numbers_.try_emplace(std::move(value), size());
            if (is_new) values_.push_back(&entry->first);
            return entry->second;
        }
        const Value& operator[](std::uint32_t number) const { return *values_[number]; }
        std::uint32_t size() const { return static_cast<std::uint32_t>(values_.size()); }

    private:
        std::map<Value, std::uint32_t> numbers_;
        std::vector<const Value*> values_;
    };

    CodeName name_of(const Path& path) const;

    Outbox& outbox_;
    Hierarchies hierarchies_;
    Numbering<Path> procedures_;
    const Machine* machine_ = nullptr;
    /// These three are by procedure.
    std::vector<bool> announced_;
    std::vector<bool> seen_inlined_;
    std::vector<bool> seen_with_code_;
    std::map<ProcedureId, CodeKind> given_kinds_;
    std::map<std::string, std::string> library_files_;
    std::vector<std::string> partial_hierarchies_;
    Numbering<Refinement> refinements_;
};

} // namespace pleat
