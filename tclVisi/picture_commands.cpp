// The subcommands that do the heavy part of drawing. They need no Tk: pictures are returned as PPM data.
#include "tclVisi/picture.hpp"
#include "tclVisi/session.hpp"

#include <charconv>
#include <cmath>
#include <fmt/core.h>

namespace pleat::dg {
namespace {

constexpr int largest_side = 16384;
// More curves than this are a crowd, drawn quickly rather than finely.
constexpr std::size_t most_fine_curves = 16;

const Histogram& to_histogram(const Session& session, Tcl_Obj* pair) {
    return session.histogram(to_tuple(session.interp(), pair, "mid rid"));
}

View to_view(Tcl_Interp* interp, Tcl_Obj* word) {
    const Arguments parts = to_tuple(interp, word, "from to width height");
    const View view{to_double(interp, parts[0]), to_double(interp, parts[1]), to_int(interp, parts[2]),
                    to_int(interp, parts[3])};
    if (view.to - view.from < 1e-9 || std::max(-view.from, view.to) > 1e10 || std::min(view.width, view.height) < 1 ||
        std::max(view.width, view.height) > largest_side)
        raise(interp, {"VALUE"}, fmt::format("a view must span some time, and 1 to {} pixels each way", largest_side));
    return view;
}

Scale to_scale(Tcl_Interp* interp, Tcl_Obj* word) {
    const Arguments parts = to_tuple(interp, word, "low high");
    const Scale scale{to_double(interp, parts[0]), to_double(interp, parts[1])};
    if (scale.high <= scale.low || !std::isnormal(scale.high - scale.low))
        raise(interp, {"VALUE"}, "a scale's high must be above its low");
    return scale;
}

Color to_color(Tcl_Interp* interp, Tcl_Obj* word) {
    const std::string_view name = Tcl_GetString(word);
    Color color = 0;
    if (name.size() != 7 || name[0] != '#' || std::from_chars(&name[1], &name[6] + 1, color, 16).ptr != &name[6] + 1)
        raise(interp, {"VALUE"}, fmt::format("expected a colour as #rrggbb but got \"{}\"", to_text(word)));
    return color;
}

Tcl_Obj* ppm(const Picture& picture) {
    Tcl_Obj* const data = Tcl_NewObj();
    picture.write_ppm(Tcl_SetByteArrayLength(data, static_cast<Tcl_Size>(picture.ppm_size())));
    return data;
}

Tcl_Obj* range(Session& session, Arguments words) {
    const int first = std::max(to_int(session.interp(), words[1]), 0);
    const int last = to_int(session.interp(), words[2]);
    double low = INFINITY;
    double high = -INFINITY;
    for (Tcl_Obj* const pair : to_list(session.interp(), words[0])) {
        const Histogram& histogram = to_histogram(session, pair);
        if (first > std::min(last, histogram.last_bucket())) continue;
        for (const double value : histogram.values(first, std::min(last, histogram.last_bucket()))) {
            if (value < low) low = value;
            if (value > high) high = value;
        }
    }
    return low > high ? nullptr : list({real(low), real(high)});
}

Tcl_Obj* outline_command(Session& session, Arguments words) {
    const Histogram& histogram = session.histogram(words);
    const View view = to_view(session.interp(), words[2]);
    const Scale scale = to_scale(session.interp(), words[3]);
    return list_of(outline(histogram, view, scale), [](const Line& line) {
        std::vector<Tcl_Obj*> coordinates;
        for (const Point point : line)
            for (const double coordinate : {point.x, point.y})
                coordinates.push_back(real(std::round(coordinate * 10) / 10));
        return list(coordinates);
    });
}

Tcl_Obj* curves(Session& session, Arguments words) {
    Tcl_Interp* const interp = session.interp();
    const View view = to_view(interp, words[0]);
    Picture picture(view.width, view.height, to_color(interp, words[1]));
    for (Tcl_Obj* const word : to_list(interp, words[2])) {
        const Arguments box = to_tuple(interp, word, "left top right bottom color");
        picture.fill(to_int(interp, box[0]), to_int(interp, box[1]), to_int(interp, box[2]), to_int(interp, box[3]),
                     to_color(interp, box[4]));
    }
    const Arguments all = to_list(interp, words[3]);
    for (Tcl_Obj* const word : all) {
        const Arguments curve = to_tuple(interp, word, "histogram scale color thickness shade");
        const Color color = to_color(interp, curve[2]);
        const auto thickness = static_cast<float>(std::clamp(to_double(interp, curve[3]), 0.0, 64.0));
        const auto shade = static_cast<float>(std::clamp(to_double(interp, curve[4]), 0.0, 1.0));
        for (const Line& line : outline(to_histogram(session, curve[0]), view, to_scale(interp, curve[1]))) {
            if (shade > 0) picture.shade(line, color, shade);
            picture.stroke(line, color, thickness, all.size() <= most_fine_curves);
        }
    }
    return ppm(picture);
}

Tcl_Obj* cells(Session& session, Arguments words) {
    Tcl_Interp* const interp = session.interp();
    const View view = to_view(interp, words[0]);
    std::vector<const Histogram*> rows;
    for (Tcl_Obj* const pair : to_list(interp, words[2])) rows.push_back(&to_histogram(session, pair));
    std::vector<Color> colors;
    for (Tcl_Obj* const color : to_list(interp, words[4])) colors.push_back(to_color(interp, color));
    const int left = words.size() > 5 ? to_int(interp, words[5]) : 0;
    const int right = words.size() > 5 ? to_int(interp, words[6]) : view.width;
    if (colors.empty()) raise(interp, {"VALUE"}, "expected at least one colour");
    if (left < 0 || right <= left || right > view.width)
        raise(interp, {"VALUE"}, fmt::format("columns {} up to {} are not within the view", left, right));
    Picture picture(right - left, view.height, to_color(interp, words[1]));
    picture.map(rows, view, left, to_scale(interp, words[3]), colors);
    return ppm(picture);
}

constexpr Subcommand subcommands[] = {
    {"cells", "view background histograms scale colors ?left right?", cells},
    {"curves", "view background boxes curves", curves},
    {"outline", "mid rid view scale", outline_command},
    {"range", "histograms first last", range},
};

} // namespace

std::span<const Subcommand> picture_subcommands() { return subcommands; }

} // namespace pleat::dg
