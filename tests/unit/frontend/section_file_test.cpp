#include "common/text/section_file.hpp"

#include <catch2/catch.hpp>
#include <random>

using namespace pleat;

namespace {

const std::string jit_code = "%begin jit-code java/lang/Vector/elementAt(I)Ljava/lang/Object;\n"
                             "\tprecompile true\n\tsize 64\n\taddress 0x8400120\n%end\n";

/// A valid file, written as untidily as people write them.
class Scribbler {
public:
    explicit Scribbler(unsigned seed) : random_(seed) {}

    std::string file() {
        std::string text = pick({"", "", "\xef\xbb\xbf"});
        for (int section = 0, count = number(6); section < count; ++section) {
            text +=
                filler() + line(pick({"%begin", "%BEGIN"}) + gap() + pick({"procedure", "jit-code"}) + gap() + value());
            for (int attribute = 0, attributes = number(5); attribute < attributes; ++attribute)
                text += filler() + line(pick({"size", "Share", "note"}) + pick({"", gap() + value(), gap() + value()}));
            text += filler() + line(pick({"%end", "%End"}));
        }
        return text + pick({"", jit_code, "# no line end"});
    }

    std::string value() {
        return pick(
            {"12", "0x1F", "two  words", "\"a # b\"", "'it is'", "don't", "caf\xc3\xa9", "\xff\xfe", "a\\b", "%end"});
    }

    /// Anything that pleat might want to store.
    std::string wild_text() {
        std::string text;
        for (int length = number(6); length > 0; --length)
            text += pick({"a", " ", "#", "\"", "'", "\\", "\n", "\r", "n", "\t"});
        return text;
    }

    int number(int most) { return std::uniform_int_distribution(0, most)(random_); }

private:
    std::string pick(std::vector<std::string> choices) { return choices[number(static_cast<int>(choices.size()) - 1)]; }
    std::string gap() { return pick({" ", "\t", "   "}); }
    std::string line(const std::string& text) {
        return pick({"", "\t", "  "}) + text + pick({"", " ", " # why", "# %end"}) + pick({"\n", "\n", "\r\n", "\r"});
    }
    std::string filler() { return pick({"", "", line(""), line("# a comment")}); }

    std::mt19937 random_;
};

} // namespace

TEST_CASE("any section file is written back unchanged, also when its values are set to what they are") {
    for (unsigned seed = 0; seed < 500; ++seed) {
        const std::string text = Scribbler(seed).file();
        INFO("seed " << seed);
        SectionFile file = SectionFile::parse("notes", text);
        for (SectionFile::Section& section : file.sections())
            for (const char* key : {"size", "share", "note"})
                if (const auto* attribute = section.find(key)) section.set(key, attribute->text());
        REQUIRE(file.text() == text);
    }
}

TEST_CASE("whatever is set reads back the same, and nothing else changes") {
    for (unsigned seed = 0; seed < 500; ++seed) {
        Scribbler scribbler(seed);
        INFO("seed " << seed);
        SectionFile file = SectionFile::parse("notes", scribbler.file());
        file.add("procedure", "x" + scribbler.wild_text());
        for (SectionFile::Section& section : file.sections())
            for (const char* key : {"size", "fresh"})
                if (scribbler.number(1)) section.set(key, scribbler.wild_text());

        const SectionFile again = SectionFile::parse("notes", file.text());
        REQUIRE(again.sections().size() == file.sections().size());
        for (std::size_t index = 0; index < file.sections().size(); ++index) {
            const SectionFile::Section &wanted = file.sections()[index], &read = again.sections()[index];
            REQUIRE(read.name == wanted.name);
            REQUIRE(read.attributes.size() == wanted.attributes.size());
            for (std::size_t at = 0; at < read.attributes.size(); ++at)
                REQUIRE(read.attributes[at].text() == wanted.attributes[at].text());
        }
    }
}

TEST_CASE("a change keeps the line's spacing and comment, and a new line follows the file's habits") {
    SectionFile file = SectionFile::parse("notes", "%begin a b\r\n  Size \t 1  # bytes\r\n%end");
    file.sections()[0].set("size", "22");
    file.sections()[0].set_words("symbols", {"f", "g h"});
    file.add("c", "d#1").set("hot", "true");
    CHECK(file.text() == "%begin a b\r\n  Size \t 22  # bytes\r\n  symbols f \"g h\"\r\n%end\r\n"
                         "\r\n%begin c \"d#1\"\r\n\thot true\r\n%end\r\n");
}

TEST_CASE("a jit-code section is read") {
    const SectionFile file = SectionFile::parse("notes", jit_code);
    const SectionFile::Section& section = file.sections().at(0);
    CHECK(section.type == "jit-code");
    CHECK(section.name == "java/lang/Vector/elementAt(I)Ljava/lang/Object;");
    CHECK(section.find("precompile")->flag());
    CHECK(section.find("address")->number(0, 1e12) == 0x8400120);
}
