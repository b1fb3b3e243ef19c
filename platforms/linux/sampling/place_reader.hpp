#pragma once

#include "platforms/linux/sampling/code_place.hpp"
#include "platforms/linux/tracing/file_access.hpp"

#include <set>
#include <unordered_map>

namespace pleat {

/// Where the code of a source file was sampled.
struct SourceOrigin {
    std::weak_ptr<const Module> module; ///< none for a runtime's functions
    FileAccess access;                  ///< of the first process that was there, as it was then
    std::set<const Function*> functions;
};

/// Finds the lines, inlined functions and loops of sampled places, and names them as nodes of Source and Loop.
///
/// Debug information can be huge, packed or on a server. So places are queued as samples come, and read at the next
/// tick, by a thread for each module.
class PlaceReader {
public:
    /// For a module's debug information. It is less than the frontend waits for an answer.
    static constexpr Nanos longest_wait = 3 * second;

    /// `number` gives a procedure its number.
    PlaceReader(Sink& sink, std::function<ProcedureId(const Path&)> number);
    ~PlaceReader();

    static void declare_hierarchies(Sink& sink);

    /// Returns whether all have been read, and queues the others.
    bool are_read(const CodePlaces& places);
    /// In a fiber, starts to read what is queued and takes what has been read. It waits this long for what it has
    /// started. Without `patience` it waits for all, unless a module takes longer than longest_wait.
    void read_queued(std::optional<Nanos> patience);
    /// Reads the place of a runtime's function, which takes no time.
    void read(CodePlace& place, const std::string& file, std::uint32_t line);

    /// Past a limit on new nodes, it gives the unknown one.
    RefinementId node(std::string_view hierarchy, Path path);
    /// None if no node of Source has this file.
    std::vector<SourceOrigin> origins(const std::string& file) const;

private:
    struct Reading;
    struct Facts;
    struct Job;

    void start(Reading& reading);
    void await(Reading& reading, Nanos deadline);
    void take_results(Reading& reading);
    void take_result(CodePlace& place, const std::shared_ptr<const Module>& module, const Facts& facts);
    /// Also notes the file's origin.
    RefinementId line_node(const CodePlace& place, const std::string& file, std::uint32_t line,
                           const Function* function);

    Sink& sink_;
    std::function<ProcedureId(const Path&)> number_;
    std::map<std::weak_ptr<const Module>, std::unique_ptr<Reading>, std::owner_less<>> readings_;
    std::unordered_map<std::size_t, RefinementId> nodes_; ///< by the hash of their names
    std::map<std::string, std::vector<SourceOrigin>> origins_;
};

} // namespace pleat
