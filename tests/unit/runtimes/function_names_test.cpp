#include "platforms/runtimes/function_names.hpp"

#include <catch2/catch.hpp>

using namespace pleat;

namespace {

RuntimeFunction python(const std::string& node, const std::string& name, const std::string& file = "") {
    return {{node, name}, file, {CodeKind::Form::python}};
}

Path admitted(FunctionNames& names, const RuntimeFunction& function) {
    std::size_t added = 0;
    return names.admit(function, added).value_or(RuntimeFunction{}).procedure;
}

} // namespace

TEST_CASE("a runtime's names become printable and short, and never a wildcard") {
    FunctionNames names;
    CHECK(admitted(names, python("a\nb.py", "\033[2J\xff")) == Path{R"(a\x0ab.py)", R"(\x1b[2J\xff)"});
    CHECK(admitted(names, python("*", "")) == Path{"<*>", "<unnamed>"});
    std::string accents;
    for (int i = 0; i < 5000; ++i) accents += "é";
    CHECK(admitted(names, python("a.py", accents)).at(1) == accents.substr(0, 396) + "…");
}

TEST_CASE("files of one name get as much of their paths as tells them apart") {
    FunctionNames names;
    const auto node = [&](const std::string& file) { return admitted(names, python("main.py", "f", file)).at(0); };
    CHECK(node("/srv/a/app/main.py") == "main.py");
    CHECK(node("/srv/b/app/main.py") == "app/main.py");
    CHECK(node("/srv/c/app/main.py") == "c/app/main.py");
    CHECK(node("/srv/b/app/main.py") == "app/main.py");
    CHECK(node("/main.py") == "/main.py");
    CHECK(node("/srv/a/app/main.py") == "main.py");
}

TEST_CASE("one process cannot take all the room for names, and known ones stay") {
    FunctionNames names;
    std::size_t made = 0;
    const auto fill = [&] {
        std::size_t added = 0;
        while (names.admit(python("<string>", std::to_string(made)), added)) ++made;
        CHECK(names.admit(python("<string>", "0"), added));
        return added;
    };
    CHECK(fill() == 20'000);
    CHECK(fill() == 20'000);
    CHECK(fill() == 10'000);
    CHECK(fill() == 0);
}
