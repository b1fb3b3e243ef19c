#include "common/error.hpp"
#include "platforms/runtimes/names/code_kinds.hpp"
#include "platforms/runtimes/names/launchers.hpp"

#include <catch2/catch.hpp>

using namespace pleat;
using Form = CodeKind::Form;
using Owner = CodeKind::Owner;

namespace {

CodeKind in_executable(std::string_view function) { return code_kind_of({.function = function}); }
CodeKind in_libc(std::string_view function) { return code_kind_of({"libc.so.6", "/lib/libc.so.6", function}); }

} // namespace

TEST_CASE("a procedure's owner follows from its library's name and file") {
    CHECK(code_kind_of({"libsolver.so", "/home/me/libsolver.so", "solve"}) == CodeKind{Form::native, Owner::user});
    CHECK(code_kind_of({"libz.so.1", "/usr/lib/libz.so.1", "deflate"}) == CodeKind{Form::native, Owner::library});
    CHECK(code_kind_of({"libz.so.1", "/usr/lib/libz.so.1"}) == CodeKind{Form::native, Owner::library});
    CHECK(code_kind_of({"libmpi.so.40", "/home/me/libmpi.so.40", "helper"}) == CodeKind{Form::native, Owner::runtime});
    CHECK(code_kind_of({"app.py", "/usr/local/bin/app.py", "lock"}) == CodeKind{Form::python, Owner::user});
    CHECK(code_kind_of({"json/decoder.py", "/home/me/venv/lib/python3.11/json/decoder.py", "decode"}) ==
          CodeKind{Form::python, Owner::library});
}

TEST_CASE("a runtime that is linked into the executable is known by its functions' names") {
    CHECK(in_executable(GENERATE("malloc", "runtime.mallocgc", "std::sort", "<core::str as Display>::fmt")) ==
          CodeKind{Form::native, Owner::runtime});
    CHECK(in_executable("(anonymous namespace)::solve") == CodeKind{Form::native, Owner::user});
    CHECK(in_executable("main") == CodeKind{.form = Form::native, .is_entry = true});
    CHECK(in_executable("_start") == CodeKind{.form = Form::native, .owner = Owner::runtime, .is_entry = true});
}

TEST_CASE("code without a name is told from pleat's own entries") {
    CHECK(in_executable("app+0x1a40").form == Form::unnamed);
    CHECK(in_executable("(not sampled)").form == Form::stand_in);
    CHECK(in_libc(".plt").form == Form::stand_in);
}

TEST_CASE("a name tells what a thread in it waits for") {
    CHECK(in_libc("__GI___pthread_mutex_lock").wait == WaitReason::lock);
    CHECK(in_libc("pthread_cond_wait").wait == WaitReason::condition);
    CHECK(in_libc("epoll_wait").wait == WaitReason::listen);
    CHECK(in_libc("clock_nanosleep").wait == WaitReason::other);
    CHECK(in_executable("load_block").wait == WaitReason::other);
    CHECK(in_libc("__GI___libc_write") == CodeKind{Form::native, Owner::runtime, WaitReason::transfer, true});
    CHECK(in_libc("pread64") == CodeKind{Form::native, Owner::runtime, WaitReason::storage, true});
    CHECK(in_libc("ead").wait == WaitReason::other);
    const CodeKind barrier = code_kind_of({"libmpi.so.40", "", "PMPI_Barrier"});
    CHECK(barrier.wait == WaitReason::barrier);
    CHECK(barrier.alias_prefix == 1);
}

TEST_CASE("a kind is packed as recordings have it, and no other number is taken for one") {
    const CodeKind kind{Form::python, Owner::runtime, WaitReason::start_up, true, false, 3};
    CHECK(kind.pack() == 0x301924);
    CHECK(CodeKind::unpack(0x301924) == kind);
    CHECK_THROWS_AS(CodeKind::unpack(GENERATE(-1, 0x8, 0x30, 0xa00, 0x2000, 0x1000000)), Error);
    CHECK_THROWS_AS(to_program_role(GENERATE(-1, 3)), Error);
}

TEST_CASE("launchers and build tools are told from other programs") {
    CHECK(role_of_program("mpiexec.hydra") == ProgramRole::launcher);
    CHECK(role_of_program("make") == ProgramRole::build_tool);
    CHECK(role_of_program("makemap") == ProgramRole::ordinary);
}
