#include "platforms/linux/sampling/python_frames.hpp"

namespace pleat {

PythonFrames::PythonFrames(const Process& process, Profile& profile, Sink& sink)
    : process_(process), frames_(process.reader(), [&profile, &sink](const cpython::FunctionName& name) {
          sink.resources().module_loaded({.name = name.module, .file = name.file});
          return profile.number({name.module, name.function});
      }) {}

void PythonFrames::read(const Unwinder::Trace& trace, Address sp) {
    if (present()) frames_.read({sp, trace.positions, trace.frame_ends});
}

void PythonFrames::add_to(Stack& stack) const {
    // From the outermost, so that the indices still to come stay right.
    for (auto call = frames_.calls().rbegin(); call != frames_.calls().rend(); ++call)
        stack.frames.insert(stack.frames.begin() + static_cast<std::ptrdiff_t>(call->interpreter_frame) + 1,
                            call->procedure);
}

} // namespace pleat
