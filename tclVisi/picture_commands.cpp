// The subcommands that do the heavy part of drawing. They need no Tk: pictures are returned as PPM data.
#include "tclVisi/cells.hpp"
#include "tclVisi/curves.hpp"
#include "tclVisi/session.hpp"

#include <charconv>
#include <cmath>
#include <fmt/core.h>

namespace pleat::dg {
namespace {

constexpr int largest_side = 16384;
constexpr std::size_t most_smooth_curves = 32;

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

// As text, which is what SVG needs and much quicker made here than from Tcl's reals.
Tcl_Obj* outline_command(Session& session, Arguments words) {
    const Histogram& histogram = session.histogram(session.cell(words));
    const View view = to_view(session.interp(), words[2]);
    const Scale scale = to_scale(session.interp(), words[3]);
    return list_of(outline(histogram, view, scale), [](const Line& line) {
        std::string coordinates;
        for (const Point point : line)
            for (const float coordinate : {point.x, point.y}) {
                std::array<char, 24> digits{' '};
                char* const end = std::to_chars(&digits[1], digits.end(), std::round(coordinate * 10) / 10).ptr;
                coordinates.append(digits.data(), end);
            }
        return text(std::string_view(coordinates).substr(1));
    });
}

Curve to_curve(const Session& session, Tcl_Obj* word) {
    Tcl_Interp* const interp = session.interp();
    const Arguments parts = to_tuple(interp, word, "histogram scale color thickness shade");
    return {session.histogram(session.cell(parts[0])), to_scale(interp, parts[1]), to_color(interp, parts[2]),
            static_cast<float>(std::clamp(to_double(interp, parts[3]), 0.0, 64.0)),
            static_cast<float>(std::clamp(to_double(interp, parts[4]), 0.0, 1.0))};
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
    std::vector<Curve> all;
    for (Tcl_Obj* const word : to_list(interp, words[3])) all.push_back(to_curve(session, word));
    if (all.size() > most_smooth_curves)
        draw_crowd(picture, all, view);
    else
        for (const Curve& curve : all) draw_smoothly(picture, curve, view);
    return ppm(picture);
}

Tcl_Obj* cells(Session& session, Arguments words) {
    Tcl_Interp* const interp = session.interp();
    const View view = to_view(interp, words[0]);
    std::vector<const Histogram*> rows;
    for (const visi::Cell cell : session.cells(words[2])) rows.push_back(&session.histogram(cell));
    std::vector<Color> colors;
    for (Tcl_Obj* const color : to_list(interp, words[4])) colors.push_back(to_color(interp, color));
    const int left = words.size() > 5 ? to_int(interp, words[5]) : 0;
    const int right = words.size() > 5 ? to_int(interp, words[6]) : view.width;
    if (colors.empty()) raise(interp, {"VALUE"}, "expected at least one colour");
    if (left < 0 || right <= left || right > view.width)
        raise(interp, {"VALUE"}, fmt::format("columns {} up to {} are not within the view", left, right));
    Picture picture(right - left, view.height, to_color(interp, words[1]));
    draw_cells(picture, rows, view, left, {to_scale(interp, words[3]), colors});
    return ppm(picture);
}

constexpr Subcommand subcommands[] = {
    {"cells", "view background histograms scale colors ?left right?", cells},
    {"curves", "view background boxes curves", curves},
    {"outline", "mid rid view scale", outline_command},
};

} // namespace

std::span<const Subcommand> picture_subcommands() { return subcommands; }

} // namespace pleat::dg
