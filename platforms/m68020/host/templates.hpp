#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace pleat::m68020 {

/// The labels of an ISAN.config file, and the instructions that each stands for.
class Templates {
public:
    struct Label {
        std::string text;
        bool needs_code = false; ///< it looks at extension words, which only counting by address shows
    };

    /// Reads `file`, or if that is empty ISAN.config in the current directory, or else pleat's own.
    static Templates find(const std::string& file);
    /// Fails, naming `file` and the line, on a template that cannot be read.
    Templates(const std::string& file, std::string_view text);

    const std::string& file() const { return file_; }
    const std::vector<Label>& labels() const { return labels_; }
    bool need_code() const;
    /// The places in labels() of those that take this instruction, each once.
    std::vector<std::size_t> match(std::span<const std::uint16_t> code) const;

    struct Word {
        std::uint16_t pattern = 0;
        std::uint16_t ignored = 0;
    };

private:
    struct Template {
        std::vector<Word> words;
        std::size_t label = 0;
    };

    std::string file_;
    std::vector<Label> labels_;
    std::vector<Template> templates_;
};

} // namespace pleat::m68020
