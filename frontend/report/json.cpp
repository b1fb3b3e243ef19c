#include "frontend/report/json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace pleat {
namespace {

template <class Value>
Json or_null(const std::optional<Value>& value) {
    return value ? Json(*value) : Json();
}

} // namespace

Json json_object(std::size_t members) {
    Json object = Json::object();
    object.get_ref<Json::object_t&>().reserve(members);
    return object;
}

Json json_number(double number) {
    constexpr double largest_exact_integer = 0x1p53;
    if (!(std::abs(number) <= largest_exact_integer)) return number;
    const auto whole = static_cast<std::int64_t>(number);
    return static_cast<double>(whole) == number ? Json(whole) : Json(number);
}

Json json_total(const Metric& metric, const Histogram& histogram) {
    const bool counted = metric.kind != MetricKind::level && metric.scale == 1;
    return counted ? Json(histogram.exact_total()) : json_number(histogram.total());
}

Json json_caches(const CacheSystem& system) {
    Json caches = Json::array();
    for (const Cache& cache : system.caches)
        caches.push_back({{"kind", cache.kind_name()},
                          {"level", cache.level},
                          {"size", or_null(cache.size)},
                          {"line_size", or_null(cache.line_size)},
                          {"associativity", or_null(cache.associativity)}});
    return {{"cache_levels", or_null(system.levels)},
            {"icache_coherent", or_null(system.icache_coherent)},
            {"caches", caches}};
}

// The library writes blanks only together with line ends. Within strings, it escapes those.
std::string one_line(const Json& value) {
    std::string text = value.dump(0, ' ', false, Json::error_handler_t::replace);
    for (std::size_t at = text.find(",\n"); at != text.npos; at = text.find(",\n", at + 1)) text[at + 1] = ' ';
    std::erase(text, '\n');
    return text;
}

std::string members_of(const Json& object) {
    const std::string text = one_line(object);
    return text.substr(1, text.size() - 2);
}

std::string in_lines(const Json& array) {
    std::string text = "[";
    for (const Json& element : array) text.append(text.size() == 1 ? "\n  " : ",\n  ").append(one_line(element));
    return text + "]";
}

std::string caches_as_json_members(const CacheSystem& system) { return members_of(json_caches(system)); }

} // namespace pleat
