#include "frontend/report/annotated_source.hpp"

#include "common/error.hpp"
#include "common/model/code_hierarchies.hpp"
#include "common/text/text.hpp"
#include "frontend/report/presentation.hpp"
#include "frontend/store/sampled_past.hpp"
#include "frontend/store/sampling_errors.hpp"
#include "frontend/store/selection_checks.hpp"
#include "frontend/store/source_queries.hpp"

namespace pleat {
namespace {

constexpr std::size_t most_files = 5;
constexpr double least_file_share = 0.01;
constexpr std::uint32_t context_lines = 3;
constexpr int history_columns = 12;
constexpr std::size_t deepest_mark = 6;
constexpr std::size_t most_loop_shares = 3;

const std::string any(each_child);

class Annotator {
public:
    Annotator(Store& store, const AnnotationOptions& options)
        : store_(store), options_(options), metric_(store.metrics[options.selection.metric]),
          files_(measure(source_hierarchy, {any})) {
        for (const auto& [path, id] : files_) whole_ += total(id);
    }

    std::string text() {
        if (!options_.file.empty()) return file_text(find_source_name(store_, options_.file));
        std::vector<std::pair<Path, HistogramId>> ranked(files_.begin(), files_.end());
        std::erase_if(ranked, [](const auto& file) { return is_stand_in(file.first.front()); });
        if (ranked.empty())
            fail("no sample of {} has a source line. Compiled code needs debug information (-g) for that",
                 metric_.name);
        std::ranges::stable_sort(ranked, std::greater(), [&](const auto& file) { return total(file.second); });
        std::string text;
        std::size_t count = 0;
        for (; count < std::min(ranked.size(), most_files); ++count) {
            if (count > 0 && total(ranked[count].second) < least_file_share * whole_) break;
            text += (count > 0 ? "\n" : "") + file_text(ranked[count].first.front());
        }
        if (count < ranked.size())
            text += fmt::format("\nOther files with samples: {}. --metric '{}@Source/*' lists them.\n",
                                ranked.size() - count, metric_.name);
        return text;
    }

private:
    using Histograms = std::map<Path, HistogramId>;

    double total(HistogramId id) const { return store_.data(id, options_.phase).total(); }

    Histograms measure(std::string_view hierarchy, const Path& pattern) {
        Selection selection = options_.selection;
        selection.focus.set_path(hierarchy, pattern);
        check_measurable(store_.metrics, selection, store_.traces_instructions(), store_.hierarchies());
        add_sampled_past(store_, selection);
        errors_.emplace(store_, options_.phase);
        Histograms found;
        for (const HistogramId id : store_.select(selection))
            if (total(id) > 0) found[store_.resources.focus(store_.infos()[id].focus).path(hierarchy)] = id;
        return found;
    }

    std::string share_text(HistogramId id) {
        const std::string share = percent_text(total(id) / whole_, {errors_->of_total(id) / whole_});
        return store_.infos()[id].marks & partial ? share + " (partial)" : share;
    }

    /// "loop: 62 ± 4%", or a share for each of the loops that begin on the line.
    std::string loop_text(const MarkedLoop& loop) {
        std::vector<std::pair<HistogramId, const Path*>> sampled;
        for (const Path& node : loop.nodes) {
            if (loop_depths_.insert(node.size()).second) loops_.merge(measure(loop_hierarchy, Path(node.size(), any)));
            if (loops_.contains(node)) sampled.emplace_back(loops_.at(node), &node);
        }
        std::ranges::stable_sort(sampled, std::greater(), [&](const auto& one) { return total(one.first); });
        std::vector<std::string> parts;
        for (const auto& [id, node] : std::span(sampled).first(std::min(sampled.size(), most_loop_shares)))
            parts.push_back(share_text(id) + (sampled.size() > 1 ? " in " + shortened(node->front(), 40) : ""));
        return parts.empty() ? "" : "   ◂ loop: " + joined(parts, ", ");
    }

    static std::string margin(const std::vector<MarkedLoop>& loops, std::size_t width, std::uint32_t line,
                              bool below_line) {
        std::vector<std::string> marks(width, " ");
        for (const MarkedLoop& loop : loops) {
            if (loop.first_line > line) break;
            if (loop.depth >= width || loop.last_line < line || (below_line && loop.last_line == line)) continue;
            const bool first = !below_line && line == loop.first_line, last = line == loop.last_line;
            marks[loop.depth] = first && last ? "↻" : first ? "┌" : last ? "└" : "│";
        }
        return joined(marks, "") + (width > 0 ? " " : "");
    }

    std::set<std::uint32_t> lines_to_show(const std::map<std::uint32_t, HistogramId>& sampled,
                                          const std::vector<MarkedLoop>& loops, std::size_t line_count) const {
        std::set<std::uint32_t> shown;
        const auto add_text = [&](std::size_t first, std::size_t last) {
            for (std::size_t line = first; line <= std::min(last, line_count); ++line) shown.insert(line);
        };
        if (!options_.file.empty()) add_text(1, line_count);
        for (const auto& [line, id] : sampled) {
            shown.insert(line);
            add_text(std::max(line, context_lines + 1) - context_lines, std::size_t{line} + context_lines);
        }
        for (const MarkedLoop& loop : loops) {
            const auto inside = sampled.lower_bound(loop.first_line);
            if (inside != sampled.end() && inside->first <= loop.last_line) shown.insert(loop.first_line);
        }
        return shown;
    }

    std::vector<std::string> figures(HistogramId id) {
        const Histogram& data = store_.data(id, options_.phase);
        const Phase& phase = store_.phases()[options_.phase];
        const Span span = store_.stretch().overlap({0, store_.complete()});
        return {share_text(id), total_text(metric_, data, {errors_->of_total(id)}),
                sparkline(data, phase.bucket_at(span.begin), phase.bucket_at(span.end - 1), history_columns,
                          errors_->precision(id))};
    }

    static void add_instructions(Table& table, const SourceFile& file, std::uint32_t line, const std::string& marks) {
        const auto add = [&](const std::string& text) { table.add({"", "", "", "", marks + "      " + text}); };
        const auto found = file.instructions.find(line);
        if (found == file.instructions.end()) return add("(the run has not kept this line's instructions)");
        const std::string* procedure = nullptr;
        for (const SourceFile::Instruction& one : found->second) {
            if (!procedure || *procedure != one.procedure) add(shortened(one.procedure, 100) + ":");
            procedure = &one.procedure;
            add(fmt::format("  {:x}  {}", one.address, one.text));
        }
        if (found->second.size() == SourceFile::most_instructions) add("  …");
    }

    std::string file_text(const std::string& name) {
        SourceFile file = kept_source(store_, name);
        apply_source_path(file);
        const std::vector<std::string> lines = shown_lines(file.text);
        const std::vector<MarkedLoop> loops = marked_loops(file.loops.value_or(std::vector<SourceFile::Loop>()));
        std::map<std::uint32_t, HistogramId> sampled;
        for (const auto& [path, id] : measure(source_hierarchy, {name, any})) sampled[line_number(path.back())] = id;
        std::map<std::uint32_t, std::string> labels;
        std::size_t width = 0;
        for (const MarkedLoop& loop : loops) {
            if (options_.selection.metric == metric::cpu) labels[loop.first_line] = loop_text(loop);
            width = std::clamp(loop.depth + 1, width, deepest_mark);
        }

        Table table("rrlrl");
        table.add({"share", metric_.name, "history", "line", ""});
        std::uint32_t previous = 0;
        for (const std::uint32_t line : lines_to_show(sampled, loops, lines.size())) {
            if (previous > 0 && line > previous + 1 && !lines.empty()) table.add({"", "", "", "⋮", ""});
            previous = line;
            std::vector cells = sampled.contains(line) ? figures(sampled.at(line)) : std::vector<std::string>(3);
            const std::string text = line - 1 < lines.size() ? lines[line - 1] : "";
            cells.push_back(std::to_string(line));
            cells.push_back(margin(loops, width, line, false) + text + (labels.contains(line) ? labels.at(line) : ""));
            table.add(std::move(cells));
            if (options_.instructions && sampled.contains(line))
                add_instructions(table, file, line, margin(loops, width, line, true));
        }
        return heading(file) + table.text(0);
    }

    std::string heading(const SourceFile& file) {
        const auto id = files_.find({file.name});
        const std::string share = id == files_.end() ? "no samples" : "≈ " + share_text(id->second);
        std::string text = fmt::format("{}: {} of {}\n", printable(file.name), share, metric_.name);
        if (const std::string warning = file.warning(); !warning.empty()) text += printable(warning) + '\n';
        if (!file.loops) text += "Its loops are not marked, since the run has not kept them.\n";
        return text;
    }

    Store& store_;
    const AnnotationOptions& options_;
    const Metric& metric_;
    std::optional<HistogramErrors> errors_;
    Histograms files_;
    Histograms loops_;
    std::set<std::size_t> loop_depths_; ///< that those have been made for
    double whole_ = 0;
};

} // namespace

std::string annotated_source(Store& store, const AnnotationOptions& options) {
    require_lines(store);
    return Annotator(store, options).text();
}

} // namespace pleat
