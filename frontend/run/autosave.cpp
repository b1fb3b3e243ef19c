#include "frontend/run/autosave.hpp"

#include "common/text/text.hpp"
#include "frontend/process/say.hpp"

namespace pleat {
namespace {

constexpr Nanos save_interval = second;

} // namespace

void Autosave::open(std::string_view program, int pid) {
    if (opened_ || path_ == "/dev/null") return;
    opened_ = true;
    if (path_.empty()) {
        path_ = fmt::format("{}.{}.pleat", printable(program), pid);
        std::replace(path_.begin(), path_.end(), '/', '_');
    }
    recorder_.emplace(hosts_.store, path_);
}

void Autosave::open_for_first_process() {
    const Resources& resources = hosts_.store.resources;
    if (const auto first = resources.first_process())
        open(resources.program_name(*first), resources[*first].system_id);
    else
        open("run", getpid());
}

void Autosave::start() {
    if (!recorder_) return;
    // Halfway between two ticks, where it holds up no bucket.
    const Nanos due = now() - hosts_.origin + save_interval;
    timer_.at(hosts_.origin + due - due % hosts_.period + hosts_.period / 2, [this] {
        save();
        start();
    });
}

void Autosave::save() {
    recorder_->save();
    if (recorder_->has_replaced_file() && !told_of_replacing_) {
        told_of_replacing_ = true;
        say(fmt::format("another program kept {} locked, so the run goes on in a new file of that name. Nothing is "
                        "lost, but that program must open it again to see more",
                        path_));
    }
    const std::string& problem = recorder_->problem();
    if (failing_ == !problem.empty()) return;
    failing_ = !problem.empty();
    say(failing_ ? problem + ". Nothing is lost if that is mended before the run ends"
                 : "the recording is up to date again");
}

bool Autosave::finish() {
    timer_.cancel();
    try {
        if (recorder_) recorder_->flush();
        return true;
    } catch (const Error& error) {
        if (recorder_->has_saved()) {
            say(fmt::format("{}. It holds the run only up to the last save that worked", error.what()));
        } else {
            say(fmt::format("{}. No save worked, so it holds nothing", error.what()));
            recorder_.reset();
        }
        return false;
    }
}

void Autosave::discard() {
    if (recorder_) recorder_->discard();
    recorder_.reset();
}

} // namespace pleat
