#include "common/model/plateaus.hpp"

namespace pleat {
namespace {

/// In standard deviations, supposing that both have the same true mean.
double difference(const Plateau& left, const Plateau& right, const Precision& precision) {
    const double mean = (left.amount + right.amount) / (left.seconds + right.seconds);
    double variance = 0;
    for (const double seconds : {left.seconds, right.seconds})
        variance += precision.variance(mean * seconds) / (seconds * seconds);
    return left.mean() == right.mean() ? 0 : std::abs(left.mean() - right.mean()) / std::sqrt(variance);
}

/// Joins the most alike first. A line has many places at which to break, so the test is far stricter than 95%.
void join_alike(std::vector<Plateau>& plateaus, const Precision& precision) {
    constexpr double least_real_difference = 3.5;
    while (true) {
        std::size_t closest = 0;
        double least = least_real_difference;
        for (std::size_t right = 1; right < plateaus.size(); ++right) {
            if (plateaus[right - 1].seconds == 0 || plateaus[right].seconds == 0) continue;
            if (const double apart = difference(plateaus[right - 1], plateaus[right], precision); apart < least) {
                least = apart;
                closest = right;
            }
        }
        if (closest == 0) return;
        Plateau& joined = plateaus[closest - 1];
        joined.last_bucket = plateaus[closest].last_bucket;
        joined.amount += plateaus[closest].amount;
        joined.seconds += plateaus[closest].seconds;
        joined.columns += plateaus[closest].columns;
        plateaus.erase(plateaus.begin() + static_cast<std::ptrdiff_t>(closest));
    }
}

} // namespace

std::vector<Plateau> find_plateaus(const Histogram& histogram, int first, int last, int columns,
                                   const Precision& precision) {
    std::vector<Plateau> plateaus;
    const int each = (last - first + columns) / columns;
    for (int bucket = first; bucket <= last; ++bucket) {
        if ((bucket - first) % each == 0) plateaus.emplace_back();
        const double seconds = histogram.weight(bucket);
        Plateau& column = plateaus.back();
        column.last_bucket = bucket;
        column.seconds += seconds;
        column.amount += histogram.value(bucket).value_or(0) * seconds;
    }
    if (precision.dispersion > 0) join_alike(plateaus, precision);
    return plateaus;
}

} // namespace pleat
