#include "common/text/section_file.hpp"

#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"

#include <algorithm>
#include <charconv>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace pleat {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

bool is_blank(char c) { return c == ' ' || c == '\t'; }

/// Where the quote that opens at `begin` closes. An apostrophe within a word, or a lone quote, opens nothing.
std::size_t closing_quote(std::string_view text, std::size_t begin) {
    const char quote = text[begin];
    if (quote != '"' && (quote != '\'' || (begin > 0 && std::isalnum(static_cast<unsigned char>(text[begin - 1])))))
        return nowhere;
    for (std::size_t at = begin + 1; at < text.size(); ++at) {
        if (text[at] == quote) return at;
        if (text[at] == '\\' && quote == '"') ++at;
    }
    return nowhere;
}

std::string_view without_comment(std::string_view line) {
    if (line.find('#') == nowhere) return line;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at] == '#') return line.substr(0, at);
        if (const std::size_t end = closing_quote(line, at); end != nowhere) at = end;
    }
    return line;
}

/// `quoted` includes its quotes.
std::string unquoted(std::string_view quoted) {
    const std::string_view inside = quoted.substr(1, quoted.size() - 2);
    if (quoted[0] == '\'') return std::string(inside);
    std::string text;
    for (std::size_t at = 0; at < inside.size(); ++at) {
        const std::size_t escape = inside[at] == '\\' ? std::string_view("\"\\nr").find(inside[at + 1]) : nowhere;
        text += escape == nowhere ? inside[at] : "\"\\\n\r"[escape];
        if (escape != nowhere) ++at;
    }
    return text;
}

std::string as_text(std::string_view value) {
    return !value.empty() && closing_quote(value, 0) == value.size() - 1 ? unquoted(value) : std::string(value);
}

std::string quoted(std::string_view text) {
    std::string written = "\"";
    for (const char c : text) {
        if (const std::size_t escape = std::string_view("\"\\\n\r").find(c); escape != nowhere)
            written += {'\\', "\"\\nr"[escape]};
        else
            written += c;
    }
    return written + '"';
}

/// What as_text reads back as `text`.
std::string as_written(std::string_view text) {
    const bool plain = !text.empty() && text == trimmed(text) && text.find_first_of("#\"'\n\r") == nowhere;
    return plain ? std::string(text) : quoted(text);
}

/// Takes the first word off `rest`.
std::string_view take_word(std::string_view& rest) {
    const std::string_view word(rest.begin(), std::find_if(rest.begin(), rest.end(), is_blank));
    rest = trimmed(rest.substr(word.size()));
    return word;
}

std::string_view line_end_of(std::string_view text) {
    const std::size_t first = text.find_first_of("\r\n");
    if (first == nowhere || text[first] == '\n') return "\n";
    return text.substr(first, 2) == "\r\n" ? "\r\n" : "\r";
}

/// The blanks at the start of the line that holds `offset`.
std::string_view indent_at(std::string_view text, std::size_t offset) {
    const std::string_view line = text.substr(text.find_last_of("\r\n", offset - 1) + 1);
    return line.substr(0, line.find_first_not_of(" \t"));
}

std::string beside(const std::string& file, const std::string& name) {
    return name.starts_with('/') ? name : file.substr(0, file.rfind('/') + 1) + name;
}

/// Holds the lock of whichever file is at `path` when it returns: the one waited for may have been replaced.
Descriptor lock_file(const std::string& path) {
    for (;;) {
        Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
        if (!file) fail_errno("cannot write {}", path);
        struct stat held {
        }, current{};
        if (flock(file.get(), LOCK_EX) != 0 || fstat(file.get(), &held) != 0) fail_errno("cannot lock {}", path);
        if (stat(path.c_str(), &current) == 0 && current.st_ino == held.st_ino) return file;
    }
}

} // namespace

std::string SectionFile::Line::where() const { return fmt::format("{}:{}", source_->path, number_); }

void SectionFile::Line::fail(std::string_view cause) const { pleat::fail("{}: {}", where(), cause); }

std::string SectionFile::Attribute::text() const { return as_text(value_); }

std::string SectionFile::Attribute::path() const { return beside(source_->path, text()); }

std::vector<std::string> SectionFile::Attribute::words() const {
    std::vector<std::string> words;
    bool between = true;
    for (std::size_t at = 0; at < value_.size(); ++at) {
        if (is_blank(value_[at])) {
            between = true;
            continue;
        }
        if (between) words.emplace_back();
        between = false;
        if (const std::size_t end = closing_quote(value_, at); end != nowhere) {
            words.back() += unquoted(std::string_view(value_).substr(at, end + 1 - at));
            at = end;
        } else if (value_[at] == '"') {
            fail("a quote is not closed");
        } else {
            words.back() += value_[at];
        }
    }
    if (words.empty()) fail(fmt::format("{} needs a value", key));
    return words;
}

std::vector<std::string> SectionFile::Attribute::names() const {
    std::vector<std::string> names = words();
    for (const std::string& name : names)
        if (name == "=" ||
            (name.find(',') != nowhere && name.find_first_of("<(") == nowhere && !name.ends_with("operator,")))
            fail(fmt::format("write only the names after {}, with blanks between them and no , or =", key));
    return names;
}

double SectionFile::Attribute::number(double least, double most) const {
    const std::string written = lower_case(text());
    const bool hex = written.starts_with("0x");
    const char* const end = written.data() + written.size();
    double number = 0;
    const auto read = std::from_chars(written.data() + (hex ? 2 : 0), end, number,
                                      hex ? std::chars_format::hex : std::chars_format::general);
    if (read.ec != std::errc() || read.ptr != end || !(number >= least && number <= most))
        fail(fmt::format("{} must be a number from {} to {}, not \"{}\"", key, least, most, text()));
    return number;
}

bool SectionFile::Attribute::flag() const {
    const std::string word = lower_case(text());
    if (word.empty() || word == "true" || word == "yes" || word == "on" || word == "1") return true;
    if (word == "false" || word == "no" || word == "off" || word == "0") return false;
    fail(fmt::format("{} must be true or false, not \"{}\"", key, text()));
}

void SectionFile::Attribute::reject(std::initializer_list<const char*> known) const {
    const std::vector<std::string> keys(known.begin(), known.end());
    const std::string hint = did_you_mean(key, keys);
    fail(fmt::format("unknown attribute \"{}\". {}", key, hint.empty() ? "Use " + listed(keys, "or") + "." : hint));
}

const SectionFile::Attribute* SectionFile::Section::find(std::string_view key) const {
    const auto found = std::find_if(attributes.rbegin(), attributes.rend(), [&](auto& one) { return one.key == key; });
    return found == attributes.rend() ? nullptr : &*found;
}

void SectionFile::Section::set(std::string_view key, std::string_view value) {
    if (const Attribute* const old = find(key); !old || old->text() != value) put(key, as_written(value));
}

void SectionFile::Section::set_words(std::string_view key, const std::vector<std::string>& words) {
    if (const Attribute* const old = find(key); old && old->words() == words) return;
    std::vector<std::string> written;
    for (const std::string& word : words)
        written.push_back(std::any_of(word.begin(), word.end(), is_blank) ? quoted(word) : as_written(word));
    put(key, joined(written, " "));
}

void SectionFile::Section::put(std::string_view key, std::string written) {
    auto* attribute = const_cast<Attribute*>(find(key));
    if (!attribute) {
        attribute = &attributes.emplace_back();
        static_cast<Line&>(*attribute) = *this;
        attribute->key = key;
        attribute->state_ = Attribute::State::added;
    } else if (attribute->state_ == Attribute::State::read) {
        attribute->state_ = Attribute::State::changed;
    }
    attribute->value_ = std::move(written);
}

SectionFile SectionFile::read(const std::string& path) { return parse(path, read_whole_file(path, largest_file)); }

SectionFile SectionFile::parse(const std::string& name, std::string text) {
    SectionFile file;
    std::vector<const Source*> including;
    file.parse_source(file.sources_.emplace_back(Source{name, real_path(name), std::move(text)}), including);
    return file;
}

void SectionFile::parse_source(Source& source, std::vector<const Source*>& including) {
    including.push_back(&source);
    const std::string_view text = source.text;
    Line line;
    line.source_ = &source;
    Section* open = nullptr;
    std::size_t next = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
    while (next < text.size()) {
        const std::size_t begin = next;
        while (next < text.size() && text[next] != '\n' && text[next] != '\r') ++next;
        const std::string_view whole = text.substr(begin, next - begin);
        next += text.substr(next, 2) == "\r\n" ? 2 : 1;
        ++line.number_;
        if (whole.find('\0') != nowhere) line.fail("this is not plain text; if it is UTF-16, save it as UTF-8");

        std::string_view rest = trimmed(without_comment(whole));
        if (rest.empty()) continue;
        const std::string word = lower_case(take_word(rest));
        if (word == "%begin") {
            if (open) open->fail(fmt::format("this section has no %end before the %begin on line {}", line.number_));
            if (rest.empty()) line.fail("%begin needs a type and a name");
            open = &sections_.emplace_back();
            static_cast<Line&>(*open) = line;
            open->type = lower_case(take_word(rest));
            open->name = as_text(rest);
        } else if (word == "%end") {
            if (!open) line.fail("%end without a %begin");
            open->end_line_ = begin;
            open = nullptr;
        } else if (word == "%include") {
            if (open) open->fail(fmt::format("this section has no %end before the %include on line {}", line.number_));
            include(line, as_text(rest), including);
        } else if (word[0] == '%') {
            line.fail(fmt::format("unknown directive {}; use %begin, %end or %include", word));
        } else if (!open) {
            line.fail("text outside a section; put it between %begin and %end, or start a comment with #");
        } else {
            Attribute& attribute = open->attributes.emplace_back();
            static_cast<Line&>(attribute) = line;
            attribute.key = word;
            attribute.value_ = rest;
            attribute.begin_ = rest.data() - text.data();
            attribute.end_ = attribute.begin_ + rest.size();
        }
    }
    if (open) open->fail("this section has no %end");
    including.pop_back();
}

void SectionFile::include(const Line& line, const std::string& name, std::vector<const Source*>& including) {
    if (name.empty()) line.fail("%include needs a file");
    Source source{beside(including.back()->path, name)};
    source.real_path = real_path(source.path);
    for (const Source* outer : including)
        if (outer->real_path == source.real_path) line.fail(fmt::format("circular %include of {}", source.path));
    if (including.size() > deepest_include) line.fail(fmt::format("%include nests over {} deep", deepest_include));
    // A file that is included twice is read once, so each value has one home.
    for (const Source& known : sources_)
        if (known.real_path == source.real_path) return;
    source.text = line.blame([&] { return read_whole_file(source.path, largest_file); });
    parse_source(sources_.emplace_back(std::move(source)), including);
}

SectionFile::Section& SectionFile::add(std::string_view type, std::string_view name) {
    Section& section = sections_.emplace_back();
    section.source_ = &sources_.front();
    section.type = type;
    section.name = name;
    section.added_ = true;
    return section;
}

std::string SectionFile::rewritten(const Source& source) const {
    const std::string_view old = source.text, line_end = line_end_of(old);
    std::string text;
    std::size_t copied = 0;
    const auto copy_to = [&](std::size_t offset) {
        text += old.substr(copied, offset - copied);
        copied = offset;
    };
    for (const Section& section : sections_) {
        if (section.source_ != &source) continue;
        if (section.added_) {
            copy_to(old.size());
            if (!text.empty() && text.back() != '\n' && text.back() != '\r') text += line_end;
            text += fmt::format("{}%begin {} {}{}", text.empty() ? "" : line_end, section.type,
                                as_written(section.name), line_end);
        }
        const Attribute* model = nullptr;
        for (const Attribute& attribute : section.attributes) {
            if (attribute.state_ == Attribute::State::added) {
                if (!section.added_) copy_to(section.end_line_);
                text += fmt::format("{}{} {}{}", model ? indent_at(old, model->begin_) : "\t", attribute.key,
                                    attribute.value_, line_end);
                continue;
            }
            model = &attribute;
            if (attribute.state_ == Attribute::State::read) continue;
            copy_to(attribute.begin_);
            text += (attribute.begin_ == attribute.end_ ? " " : "") + attribute.value_;
            copied = attribute.end_;
        }
        if (section.added_) text += fmt::format("%end{}", line_end);
    }
    copy_to(old.size());
    return text;
}

std::string SectionFile::text() const { return rewritten(sources_.front()); }

void SectionFile::update(const std::string& path, const std::function<void(SectionFile&)>& change) {
    const Descriptor lock = lock_file(path);
    SectionFile file = read(path);
    change(file);
    // The main file goes last, since replacing it lets the next process in.
    for (auto source = file.sources_.rbegin(); source != file.sources_.rend(); ++source)
        if (const std::string text = file.rewritten(*source); text != source->text) replace_file(source->path, text);
}

} // namespace pleat
