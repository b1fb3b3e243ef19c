// What users type and edit: section files, focus names and expressions.
#include "common/files.hpp"
#include "common/text/text.hpp"
#include "frontend/feedback/feedback_file.hpp"
#include "frontend/run/config.hpp"
#include "frontend/store/selection_checks.hpp"
#include "platforms/arch/evaluation.hpp"
#include "platforms/linux/watching/value.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace pleat::fuzz {
namespace {

/// As names are that come from a program or a command line.
std::string without_nul(std::string_view bytes) { return std::string(bytes.substr(0, bytes.find('\0'))); }

/// An %include must stay in the scratch folder.
void refuse_files_elsewhere(std::string_view input) {
    const std::string text = lower_case(input);
    for (std::size_t at = 0; (at = text.find("%include", at)) != text.npos; ++at)
        if (text.substr(at, text.find_first_of("\r\n", at) - at).find_first_of("/.") != text.npos)
            fail("it may include a file elsewhere");
}

/// The first piece is the file. The last is the file `other`, for it to include.
std::string save_section_files(std::string_view input) {
    refuse_files_elsewhere(input);
    const auto parts = pieces(input);
    scratch_file("other", parts.back());
    return scratch_file("main", parts.front());
}

Inputs contents(const SectionFile& file) {
    Inputs all;
    for (const SectionFile::Section& section : file.sections()) {
        all.push_back(section.type + ' ' + section.name);
        for (const SectionFile::Attribute& attribute : section.attributes)
            all.push_back(attribute.key + ' ' + attribute.text());
    }
    return all;
}

/// The second piece is a value, which is set for a few keys of each section.
void rewrite_section_file(std::string_view input) {
    const auto parts = pieces(input);
    const std::string path = save_section_files(input);
    const std::string value = without_nul(parts[1 % parts.size()]);
    require(SectionFile::read(path).text() == parts.front());

    Inputs meant;
    SectionFile::update(path, [&](SectionFile& file) {
        file.add("added", value).set_words("words", {value, value});
        for (SectionFile::Section& section : file.sections()) {
            for (const char* const key : {"key", "bare", "new"}) section.set(key, value);
        }
        meant = contents(file);
    });
    require(accepts([&] {
        const SectionFile written = SectionFile::read(path);
        require(contents(written) == meant);
        require(written.sections().back().find("words")->words() == Inputs{value, value});
    }));
}

const Fuzzer section_file("section_file", rewrite_section_file, [] {
    return Inputs{
        from_pieces({"\xef\xbb\xbf# a title\r\n%BEGIN type \"a name\"\r\n\tkey 'it' \"a\\n\" # why\r\n  bare\r\n"
                     "%end\r\n%include other\r\n",
                     "it's #1", "%begin a b\n c d\n%end"})};
});

void read_configuration(std::string_view input) {
    RunOptions options;
    options.visis = {"table"}; // in place of the file's, whose scripts could be anywhere
    read_config(save_section_files(input), options);
}

const Fuzzer config("config", read_configuration, [] {
    return Inputs{
        "%begin metric big\n units bytes/sec\n help Large\n scale 0x10\n functions write pwrite*\n sum result\n"
        " if arg3 >= 4096\n functions read\n sum arg1 * 2\n%end\n"
        "%begin histogram big@Process/*\n%end\n"
        "%begin histogram many\n metric wall_time big\n focus Machine/a\n functions f g\n%end\n",
        "%begin program p\n command sh -c 'a b'\n attach 12 name\n hosts a me@b\n%end\n%begin host c\n%end\n",
        "%begin consultant\n enabled yes\n cpu_bound 20\n small_io_bytes 1e3\n%end\n"
        "%begin hypothesis faults\n metric page_faults\n above 100\n advice Touch less\n%end\n"};
});

void read_feedback(std::string_view input) {
    SectionFile file = SectionFile::read(save_section_files(input));
    const feedback::Contents read(file);
    // A procedure is found again under the name that pleat writes for it.
    for (const auto& [procedure, entry] : read.procedures) {
        if (procedure.empty()) continue;
        SectionFile written = SectionFile::parse("written", "");
        written.add("procedure", feedback::procedure_name(procedure));
        SectionFile again = SectionFile::parse("written", written.text());
        require(feedback::Contents(again).procedures.contains(procedure));
    }
}

const Fuzzer feedback_file("feedback", read_feedback, [] {
    return Inputs{read_whole_file(fixture("format1.feedback"), SectionFile::largest_file)};
});

const Hierarchies& declared() {
    static const Hierarchies hierarchies = [] {
        Hierarchies made;
        made.declare(opcode_hierarchy(true));
        made.declare({"Loop", {"cpu"}});
        return made;
    }();
    return hierarchies;
}

void require_round_trip(const Focus& focus) {
    for (const std::string& name : {focus.name(declared()), focus.brief_name(declared())})
        require(printable(name) == name && accepts([&] { require(Focus::parse(name, declared()) == focus); }));
}

void read_typed_focus(std::string_view input) {
    static const MetricCatalog metrics;
    const std::string typed = without_nul(input);
    const Selection selection = parse_selection(metrics, typed, declared());
    const Selection early = parse_early_selection(metrics, typed);
    require(!early.typed_focus.empty() || early == selection);
    require_round_trip(selection.focus);
    check_measurable(metrics, selection, true, declared());
}

const Fuzzer typed_focus("typed_focus", read_typed_focus, [] {
    return Inputs{"cpu@<Machine/a,Process/p:1@a/t:2,Procedure/libc.so.6/geo::Pair<int, long>::operator/>",
                  "instructions@procedure/f\\,\\x01 , Opcode/*"};
});

/// Each line is a node: the host, the process and its thread, the library and its procedure, the opcode, and three
/// loops.
void print_focus(std::string_view input) {
    const std::string text = without_nul(input);
    std::vector<std::string_view> nodes = pieces(text, "\n");
    Focus focus;
    Path opcode;
    Path loop;
    const std::array paths{&focus.machine, &focus.process, &focus.process, &focus.procedure, &focus.procedure, &opcode,
                           &loop,          &loop,          &loop};
    nodes.resize(paths.size());
    for (std::size_t place = 0; place < paths.size(); ++place)
        if (!nodes[place].empty()) paths[place]->emplace_back(nodes[place]);
    focus.set_path("Opcode", opcode);
    focus.set_path("Loop", loop);
    require_round_trip(focus);
}

const Fuzzer printed_focus("printed_focus", print_focus, [] {
    return Inputs{"a\np:1@a\nkworker/0:2\nlibc.so.6\nf<a, b>::operator<\nMOVE, Procedure", "\n\n\noperator/"};
});

/// A byte chooses the variable's type. Then come the condition, the old value and the new.
void test_condition(std::string_view input) {
    constexpr std::array type_names{"i8", "u16", "int", "long", "u64", "pointer", "float", "double"};
    ValueType type = ValueType::named(type_names[take_byte(input) % type_names.size()]);
    if (type.size == 2) type.enumerators = {{"Idle", 0}, {"Broken", 7}};
    std::vector<std::string_view> parts = pieces(input);
    parts.resize(3);
    std::array<std::array<std::uint8_t, sizeof(long double)>, 2> values{};
    for (const std::size_t which : {0, 1})
        parts[1 + which].copy(reinterpret_cast<char*>(values[which].data()), type.size);

    const Condition condition(without_nul(parts[0]), type);
    condition.holds(values[0].data(), values[1].data());
    type.text(values[1].data());
    if (const auto in_integers = condition.in_integers()) arch::evaluate(*in_integers, {});
}

const Fuzzer condition("condition", test_condition, [] {
    return Inputs{from_pieces({"1new == State::Broken && old != 'a'", "\1", "\7"}),
                  from_pieces({"3(old << 2 | ~new) % 0x10 >= -(unsigned char)new / 3 ? !old : true", "\xff", "\2"}),
                  from_pieces({"7new * 1.5e3 > (int)old || new - .5 < 0", "", "@@@@@@@@"})};
});

void compile_recipe(std::string_view input) { arch::evaluate(parse_recipe_expression(without_nul(input)), {}); }

const Fuzzer recipe("recipe", compile_recipe,
                    [] { return Inputs{"(int)arg1 == 2 && result > 0 ? arg2 * mpi_type_size(arg3) : -arg6 >> 010"}; });

} // namespace
} // namespace pleat::fuzz
