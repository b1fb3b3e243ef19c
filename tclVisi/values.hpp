#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <tcl.h>
#include <vector>

// Between Tcl's values and C++'s.
namespace pleat::dg {

#if TCL_MAJOR_VERSION < 9 && !defined(Tcl_Size)
using Tcl_Size = int;
#endif

using Arguments = std::span<Tcl_Obj* const>;

/// Thrown once the interpreter holds the message and the errorCode.
struct TclError {};

/// Keeps a Tcl value alive.
class Held {
public:
    explicit Held(Tcl_Obj* object) : object_(object) { Tcl_IncrRefCount(object_); }
    Held(const Held& other) : Held(other.object_) {}
    Held& operator=(const Held&) = delete;
    ~Held() { Tcl_DecrRefCount(object_); }

    Tcl_Obj* get() const { return object_; }

private:
    Tcl_Obj* object_;
};

/// Makes lists of reals. Allocating and freeing the elements would be most of the work, so it uses again those of
/// earlier lists that nobody holds any more.
class RealLists {
public:
    RealLists();
    RealLists(const RealLists&) = delete;
    ~RealLists();

    /// NaN becomes an empty element.
    Tcl_Obj* make(std::span<const double> values);

private:
    std::vector<Tcl_Obj*> ring_;
    std::size_t next_ = 0;
};

/// The errorCode is DG followed by `code`.
[[noreturn]] void raise(Tcl_Interp* interp, std::initializer_list<std::string_view> code, const std::string& message);

[[noreturn]] void raise_too_large(Tcl_Interp* interp, Tcl_WideInt value);

/// Tcl_GetIntFromObj would wrap a number up to 2^32 around, into another id.
inline int to_int(Tcl_Interp* interp, Tcl_Obj* object) {
    Tcl_WideInt value = 0;
    if (Tcl_GetWideIntFromObj(interp, object, &value) != TCL_OK) throw TclError{};
    if (value != static_cast<int>(value)) raise_too_large(interp, value);
    return static_cast<int>(value);
}

/// The word's place among `names`, which are static and end with null.
template <class Choice>
Choice to_choice(Tcl_Interp* interp, Tcl_Obj* word, const char* const* names, const char* what) {
    int place = 0;
    if (Tcl_GetIndexFromObj(interp, word, names, what, TCL_EXACT, &place) != TCL_OK) throw TclError{};
    return static_cast<Choice>(place);
}

double to_double(Tcl_Interp* interp, Tcl_Obj* object);
/// As UTF-8. Fails on NUL, at which the wire would cut it short.
std::string to_text(Tcl_Obj* object);
/// Valid while `object` stays a list.
Arguments to_list(Tcl_Interp* interp, Tcl_Obj* object);
/// Fails unless the list has as many elements as `form` has words.
Arguments to_tuple(Tcl_Interp* interp, Tcl_Obj* object, std::string_view form);

inline Tcl_Obj* integer(Tcl_WideInt value) { return Tcl_NewWideIntObj(value); }
inline Tcl_Obj* real(double value) { return Tcl_NewDoubleObj(value); }
/// Control characters and bytes that are not UTF-8 become `\xNN`.
Tcl_Obj* text(std::string_view utf8);
/// Like text, but keeps its lines.
Tcl_Obj* message(std::string_view utf8);
inline Tcl_Obj* list(Arguments elements) {
    return Tcl_NewListObj(static_cast<Tcl_Size>(elements.size()), elements.data());
}
inline Tcl_Obj* list(std::initializer_list<Tcl_Obj*> elements) { return list(Arguments(elements)); }
Tcl_Obj* dict(std::initializer_list<std::pair<const char*, Tcl_Obj*>> entries);

template <class Range, class Convert>
Tcl_Obj* list_of(const Range& range, Convert convert) {
    std::vector<Tcl_Obj*> elements;
    elements.reserve(std::size(range));
    for (const auto& element : range) elements.push_back(convert(element));
    return list(elements);
}

} // namespace pleat::dg
