#pragma once

#include "common/focus.hpp"
#include "common/time.hpp"

namespace pleat {

/// A histogram that bears a verdict out.
struct Evidence {
    std::string metric;
    Focus focus;
};

/// A bottleneck.
struct Finding {
    std::string hypothesis;
    Focus focus;
    double share = 0; ///< of the run's time
    Nanos at = 0;     ///< when the verdict came
    Span span;        ///< when it held
    std::string text; ///< in plain words
    std::vector<Evidence> evidence;
};

/// A question that the consultant has asked. Parents come first.
struct SearchStep {
    enum class Verdict : std::uint8_t { testing, holds, held, refuted };

    int parent = -1;
    std::string hypothesis;
    Focus focus;
    Verdict verdict = Verdict::testing;
    double share = 0;
    std::vector<Evidence> evidence;
};

} // namespace pleat
