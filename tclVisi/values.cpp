#include "tclVisi/values.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

namespace pleat::dg {
namespace {

// Tcl's own strings differ from UTF-8 in NUL and, before Tcl 9, past U+FFFF.
std::string recode(char* (*convert)(Tcl_Encoding, const char*, Tcl_Size, Tcl_DString*), std::string_view from) {
    const Tcl_Encoding utf8 = Tcl_GetEncoding(nullptr, "utf-8");
    Tcl_DString to;
    convert(utf8, from.data(), static_cast<Tcl_Size>(from.size()), &to);
    std::string result(Tcl_DStringValue(&to), static_cast<std::size_t>(Tcl_DStringLength(&to)));
    Tcl_DStringFree(&to);
    Tcl_FreeEncoding(utf8);
    return result;
}

} // namespace

RealLists::RealLists() : ring_(2048) {
    for (Tcl_Obj*& element : ring_) {
        element = real(0);
        Tcl_IncrRefCount(element);
    }
}

RealLists::~RealLists() {
    for (Tcl_Obj* const element : ring_) Tcl_DecrRefCount(element);
}

Tcl_Obj* RealLists::make(std::span<const double> values) {
    const Held gap(Tcl_NewObj());
    std::vector<Tcl_Obj*> elements(values.size());
    for (std::size_t index = 0; index < values.size(); ++index) {
        if (std::isnan(values[index])) {
            elements[index] = gap.get();
        } else if (index >= ring_.size()) {
            elements[index] = real(values[index]);
        } else {
            ++next_;
            if (next_ == ring_.size()) next_ = 0;
            Tcl_Obj*& spare = ring_[next_];
            if (Tcl_IsShared(spare)) {
                Tcl_DecrRefCount(spare);
                spare = Tcl_NewObj();
                Tcl_IncrRefCount(spare);
            }
            Tcl_SetDoubleObj(spare, values[index]);
            elements[index] = spare;
        }
    }
    return list(elements);
}

void raise(Tcl_Interp* interp, std::initializer_list<std::string_view> code, const std::string& text_of_error) {
    std::vector<Tcl_Obj*> words{text("DG")};
    for (const std::string_view word : code) words.push_back(text(word));
    Tcl_SetObjResult(interp, message(text_of_error));
    Tcl_SetObjErrorCode(interp, list(words));
    throw TclError{};
}

void raise_too_large(Tcl_Interp* interp, Tcl_WideInt value) {
    raise(interp, {"VALUE"}, fmt::format("the integer {} is too large", value));
}

double to_double(Tcl_Interp* interp, Tcl_Obj* object) {
    double value = 0;
    if (Tcl_GetDoubleFromObj(interp, object, &value) != TCL_OK) throw TclError{};
    if (!std::isfinite(value)) raise(interp, {"VALUE"}, fmt::format("expected a finite number but got {}", value));
    return value;
}

std::string to_text(Tcl_Obj* object) {
    std::string utf8 = recode(Tcl_UtfToExternalDString, Tcl_GetString(object));
    if (utf8.find('\0') != std::string::npos) fail("\"{}\" holds a NUL character", printable(utf8));
    return utf8;
}

Arguments to_list(Tcl_Interp* interp, Tcl_Obj* object) {
    Tcl_Size count = 0;
    Tcl_Obj** elements = nullptr;
    if (Tcl_ListObjGetElements(interp, object, &count, &elements) != TCL_OK) throw TclError{};
    return {elements, static_cast<std::size_t>(count)};
}

Arguments to_tuple(Tcl_Interp* interp, Tcl_Obj* object, std::string_view form) {
    const Arguments elements = to_list(interp, object);
    if (std::ssize(elements) != std::count(form.begin(), form.end(), ' ') + 1)
        raise(interp, {"VALUE"}, fmt::format("expected {{{}}} but got \"{}\"", form, to_text(object)));
    return elements;
}

Tcl_Obj* text(std::string_view utf8) {
    const auto is_plain = [](char character) { return character >= ' ' && character <= '~'; };
    if (std::all_of(utf8.begin(), utf8.end(), is_plain))
        return Tcl_NewStringObj(utf8.data(), static_cast<Tcl_Size>(utf8.size()));
    const std::string native = recode(Tcl_ExternalToUtfDString, printable(utf8));
    return Tcl_NewStringObj(native.data(), static_cast<Tcl_Size>(native.size()));
}

Tcl_Obj* message(std::string_view utf8) {
    const std::size_t end = utf8.find('\n');
    Tcl_Obj* const lines = text(utf8.substr(0, end));
    for (std::size_t at = end; at != std::string_view::npos;) {
        utf8.remove_prefix(at + 1);
        at = utf8.find('\n');
        Tcl_AppendToObj(lines, "\n", 1);
        Tcl_AppendObjToObj(lines, Held(text(utf8.substr(0, at))).get());
    }
    return lines;
}

Tcl_Obj* dict(std::initializer_list<std::pair<const char*, Tcl_Obj*>> entries) {
    std::vector<Tcl_Obj*> elements;
    for (const auto& [key, value] : entries) elements.insert(elements.end(), {Tcl_NewStringObj(key, -1), value});
    return list(elements);
}

} // namespace pleat::dg
