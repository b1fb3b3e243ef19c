#include "frontend/commands/question.hpp"

#include "frontend/report/presentation.hpp"
#include "frontend/store/lasting_names.hpp"
#include "frontend/store/sample_queries.hpp"
#include "frontend/store/sampled_past.hpp"
#include "frontend/store/selection_checks.hpp"

#include <cmath>

namespace pleat {

Question::Question(Arguments& arguments, const std::string& metric_help) {
    const auto into = [](std::optional<Nanos>& time) {
        return [&time](const std::string& text) { time = std::llround(parse_number(text, 0, 1e9) * second); };
    };
    arguments.option("--metric", "NAME[@FOCUS]", metric_help,
                     [this](const std::string& text) { metrics_.push_back(text); });
    arguments.option("--from", "SECONDS", "Leave out the run before this time", into(from_));
    arguments.option("--to", "SECONDS", "Leave out the run after this time", into(to_));
}

std::unique_ptr<Store> Question::read(const std::string& path, SampleTimes sample_times) const {
    const Span stretch{from_.value_or(0), to_.value_or(forever)};
    if (stretch.length() == 0) fail("--to must be later than --from");
    auto store = read_recording(path, names_metrics() || is_limited() ? SampleTimes::always : sample_times);
    if (is_limited()) {
        if (stretch.begin >= store->complete())
            fail("--from is past the end of {}, whose run took {}", path, duration_text(to_seconds(store->complete())));
        limit_to_stretch(*store, stretch);
    }
    std::vector<Selection> named;
    for (const std::string& text : metrics_) {
        try {
            Selection& selection = named.emplace_back(parse_selection(store->metrics, text, store->hierarchies()));
            selection.focus = resolve_tails(store->resources, selection.focus);
            selection.focus.process = resolve_lasting_names(store->resources, selection.focus.process);
            if (!selection.focus.further.empty())
                check_measurable(store->metrics, selection, store->traces_instructions(), store->hierarchies());
            add_sampled_past(*store, selection);
            if (is_limited() && sampled_metric(selection.metric) && !is_measured(*store, selection))
                require_sample_times(*store);
        } catch (const Error& error) {
            fail("--metric {}: {}", text, error.what());
        }
    }
    if (names_metrics()) store->set_named(std::move(named));
    return store;
}

void Question::require_answers(std::initializer_list<const Store*> stores) const {
    for (std::size_t index = 0; index < metrics_.size(); ++index) {
        const auto answers = [&](const Store* store) { return is_measured(*store, store->named()[index]); };
        if (std::ranges::any_of(stores, answers)) continue;
        const Store& store = **stores.begin();
        const Selection& selection = store.named()[index];
        const bool can_tell = sampled_metric(selection.metric) || !store.select(selection).empty();
        fail("--metric {}: {}{}", metrics_[index], why_unmeasured(store, selection),
             can_tell ? "" : "\nOnly cpu, cpu_inclusive, sync_wait and io_wait can be asked for after the run.");
    }
}

void require_buckets(const Store& store) {
    for (const Selection& selection : store.named())
        for (const HistogramId id : store.select(selection))
            if (store.infos()[id].marks & total_only) require_sample_times(store);
}

} // namespace pleat
