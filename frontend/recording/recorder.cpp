#include "frontend/recording/recorder.hpp"

namespace pleat {

Recorder::Recorder(Store& store, const std::string& path) : store_(store), writer_(path), changes_(store) {
    start_save();
}

void Recorder::start_save() {
    if (writer_.is_locked_out()) changes_.emplace(store_);
    writer_.start(changes_->take());
}

void Recorder::save() {
    writer_.become_durable();
    if (writer_.is_ready()) start_save();
}

void Recorder::flush() {
    writer_.wait();
    do {
        start_save();
        writer_.wait();
    } while (writer_.is_locked_out());
}

} // namespace pleat
