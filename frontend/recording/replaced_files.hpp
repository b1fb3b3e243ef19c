#pragma once

#include "common/descriptor.hpp"

#include <deque>

namespace pleat {

/// The files that a recording has left to programs that kept them locked.
///
/// SQLite finds a journal by the file's name. A program that still has a replaced file open would take the new
/// file's journal for the remains of a crash, apply it to the old file and delete it. It does not while somebody has
/// the old file's "reserved" lock.
class ReplacedFiles {
public:
    /// `file` is open for writing, and is this process's only descriptor of it.
    void add(Descriptor file);
    /// Call it before each transaction. Takes those locks, and closes the files that nobody else has open.
    void shield_journal();

private:
    std::deque<Descriptor> files_;
};

} // namespace pleat
