/* Source files, on their way from a daemon to the frontend and from there to a visi. */

%#include "wire/shared.h"

const WIRE_MAX_SOURCE_LINES = 256;

/* As SourceQuestion in common/model/source_file.hpp. */
struct wire_source_question {
    wire_name file;
    bool text;
    bool loops;
    unsigned lines<WIRE_MAX_SOURCE_LINES>;
};

/* The parts of an answer, joined, are as from SourceFile::pack. */
struct wire_source_part {
    opaque bytes<WIRE_MAX_TEXT>;
};
