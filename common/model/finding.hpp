#pragma once

#include "common/model/focus.hpp"
#include "common/time.hpp"

namespace pleat {

/// A histogram that bears a claim out. Its focus may hold `*` nodes.
struct Evidence {
    std::string metric;
    Focus focus;
};

/// That a hypothesis is true of a focus.
struct Claim {
    std::string hypothesis;
    Focus focus;
    double share = 0; ///< of the time
    std::vector<Evidence> evidence;
};

/// A bottleneck. Its share is of the whole run.
struct Finding : Claim {
    Nanos at = 0;     ///< when the verdict came
    Span span;        ///< when it held
    std::string text; ///< in plain words
};

/// A question that the consultant has asked. While it holds, its share is of the last moments.
struct SearchStep : Claim {
    enum class Verdict : std::uint8_t { testing, holds, held, refuted };

    int parent = -1; ///< earlier in the list; -1 for a hypothesis about the whole program
    Verdict verdict = Verdict::testing;
};

} // namespace pleat
