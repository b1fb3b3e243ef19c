#include "frontend/feedback/feedback_file.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

namespace pleat::feedback {
namespace {

using Section = SectionFile::Section;
using Attribute = SectionFile::Attribute;

const std::string hierarchy = "Procedure/";

Path read_procedure_name(const Section& section, std::string_view name) {
    if (name.empty()) return {};
    const Path path = section.blame([&] { return Focus::parse(hierarchy + std::string(name)).procedure; });
    if (std::find(path.begin(), path.end(), each_child) != path.end()) section.fail("name one procedure, without `*`");
    return path;
}

Procedure::Probe read_probe(const Attribute& attribute) {
    const std::string word = lower_case(attribute.text());
    if (word != "auto" && word != "pin" && word != "exclude")
        attribute.fail(fmt::format("probe must be auto, pin or exclude, not \"{}\"", attribute.text()));
    return word == "pin"       ? Procedure::Probe::pin
           : word == "exclude" ? Procedure::Probe::exclude
                               : Procedure::Probe::automatic;
}

Procedure read_procedure(const Section& section) {
    Procedure procedure;
    for (const Attribute& attribute : section.attributes) {
        const std::string& key = attribute.key;
        if (key == "probe")
            procedure.probe = read_probe(attribute);
        else if (key == "hot")
            procedure.hot = attribute.flag();
        else if (key == "too_costly")
            procedure.too_costly = attribute.flag();
        else if (key == "share")
            procedure.share = attribute.number(0, 100) / 100;
        else if (key == "size" || key == "address")
            attribute.number(0, 0x1p64);
        else if (key == "program")
            procedure.program = attribute.text();
        else if (key == "build_id")
            procedure.build_id = attribute.text();
        else if (key == "symbols")
            procedure.symbols = attribute.words();
    }
    return procedure;
}

Finding read_finding(const Section& section) {
    Finding finding;
    if (const Attribute* holds = section.find("holds")) finding.holds = holds->flag();
    if (const Attribute* share = section.find("share")) finding.share = share->number(0, 100) / 100;
    if (const Attribute* program = section.find("program")) finding.program = program->text();
    return finding;
}

} // namespace

Contents::Contents(SectionFile& file) {
    for (Section& section : file.sections()) {
        if (section.type != "library" && section.type != "procedure" && section.type != "finding") continue;
        if (section.name.empty()) section.fail(fmt::format("a {} needs a name", section.type));
        if (section.type == "library") {
            const Attribute* const preload = section.find("preload");
            libraries[section.name] = {{!preload || preload->flag()}, &section};
        } else if (section.type == "procedure") {
            procedures[read_procedure_name(section, section.name)] = {read_procedure(section), &section};
        } else {
            const std::string hypothesis = section.name.substr(0, section.name.find_first_of(" \t"));
            const Path procedure = read_procedure_name(section, trimmed(section.name.substr(hypothesis.size())));
            findings[{hypothesis, procedure}] = {read_finding(section), &section};
        }
    }
}

std::string procedure_name(const Path& procedure) {
    return procedure.empty() ? "" : Focus{.procedure = procedure}.brief_name().substr(hierarchy.size());
}

} // namespace pleat::feedback
