#pragma once

#include "common/error.hpp"

#include <deque>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// A file of `%begin TYPE NAME` ... `%end` sections, with the files that it includes. It keeps the text as it was
/// read, so that writing changes nothing but the values that were set. Every failure names the file and the line.
class SectionFile {
    struct Source;

public:
    /// A line of one of the files.
    class Line {
    public:
        [[noreturn]] void fail(std::string_view cause) const;
        /// "FILE:LINE".
        std::string where() const;
        /// Reports a failure of `work` under this line.
        template <class Work>
        auto blame(Work work) const {
            try {
                return work();
            } catch (const Error& error) {
                fail(error.what());
            }
        }

    private:
        friend SectionFile;
        Source* source_ = nullptr;
        unsigned number_ = 0;
    };

    class Attribute : public Line {
    public:
        std::string key; ///< in lower case

        /// The value, without its quotes if it is one quoted word.
        std::string text() const;
        /// The value split at blanks, where quotes hold a word together.
        std::vector<std::string> words() const;
        /// The same, for a list of names. It fails on a , or = that would be taken for a name or part of one.
        std::vector<std::string> names() const;
        /// A file's name, where a relative one starts from the folder of the file that holds this line.
        std::string path() const;
        double number(double least, double most) const;
        /// true, yes, on or 1, and their opposites. A key without a value is true.
        bool flag() const;
        /// Fails with the keys that would do.
        [[noreturn]] void reject(std::initializer_list<const char*> known) const;

    private:
        friend SectionFile;
        std::string value_;
        std::size_t begin_ = 0; ///< of the value in its source
        std::size_t end_ = 0;
        enum class State : unsigned char { read, changed, added } state_ = State::read;
    };

    class Section : public Line {
    public:
        std::string type; ///< in lower case
        std::string name;
        std::vector<Attribute> attributes;

        /// The last attribute with this key.
        const Attribute* find(std::string_view key) const;
        /// Changes or adds an attribute, unless it reads the same already.
        void set(std::string_view key, std::string_view value);
        void set_words(std::string_view key, const std::vector<std::string>& words);

    private:
        friend SectionFile;
        void put(std::string_view key, std::string written);

        std::size_t end_line_ = 0; ///< where its `%end` line starts
        bool added_ = false;
    };

    static constexpr std::size_t largest_file = std::size_t{256} << 20;
    static constexpr std::size_t deepest_include = 32;

    static SectionFile read(const std::string& path);
    /// `name` stands for the file in messages, and included files are found beside it.
    static SectionFile parse(const std::string& name, std::string text);
    /// Reads the file, creating it if need be, lets `change` at it, and replaces each file that changed in one
    /// step. Other processes that update the same file wait their turn.
    static void update(const std::string& path, const std::function<void(SectionFile&)>& change);

    SectionFile(SectionFile&&) = default;

    /// In the order read. References stay valid as sections are added.
    std::deque<Section>& sections() { return sections_; }
    const std::deque<Section>& sections() const { return sections_; }
    /// Adds a section at the end of the main file.
    Section& add(std::string_view type, std::string_view name);
    /// The main file as it would be written.
    std::string text() const;

private:
    struct Source {
        std::string path;
        std::string real_path;
        std::string text;
    };

    SectionFile() = default;
    void parse_source(Source& source, std::vector<const Source*>& including);
    void include(const Line& line, const std::string& name, std::vector<const Source*>& including);
    std::string rewritten(const Source& source) const;

    std::deque<Source> sources_;
    std::deque<Section> sections_;
};

} // namespace pleat
