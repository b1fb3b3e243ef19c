// The code that runs in an MPI program when a probe calls it. It has no C library, no data and no relocations.
#include "platforms/runtimes/mpi/injected/noted_calls.hpp"
#include "platforms/runtimes/mpi/injected/request_table.hpp"

namespace pleat::mpi {

/// The linker script puts it at the code's end.
extern "C" [[gnu::visibility("hidden")]] const LibraryFacts library;

namespace {

/// While it lives, the probes in the library do nothing, so that our questions do not count as the program's calls.
class QueryScope {
public:
    QueryScope() { arch::write_slot<std::uint32_t>(SLOT_IN_QUERY, 1); }
    ~QueryScope() { arch::write_slot<std::uint32_t>(SLOT_IN_QUERY, 0); }
    QueryScope(const QueryScope&) = delete;

    static bool is_under_way() { return arch::read_slot<std::uint32_t>(SLOT_IN_QUERY) != 0; }
};

arch::Term term_of(Size size, Order::Step step) {
    if (size == no_message) return {};
    if (step == Order::Step::count_messages) return {size != maybe_message, size == maybe_message};
    return size < 0 ? arch::Term{0, 1} : arch::Term{size, 0};
}

/// The requests given to MPI_Start or MPI_Startall. Open MPI replaces one whose last message is still in a buffer, so
/// the handles are noted before the call.
class StartedRequests {
public:
    StartedRequests(Form form, std::uint64_t first, std::uint64_t second)
        : array_(form == Form::start ? first : second), count_(form == Form::start ? 1 : static_cast<int>(first)) {
        if (array_ == 0) count_ = 0;
    }

    void note(const NotedCalls& calls) const {
        for (int i = 0; i < count_ && i < most_noted; ++i) calls.set_handle(i, at(i));
        calls.set_handle(most_noted, check_of_the_rest());
    }

    arch::Term sum(const NotedCalls& calls, Order order) const {
        if (library.abi == Abi::unknown) return {0, 1};
        const RequestTable table(library.request_table, order.epoch);
        const bool noted = may_be_replaced();
        const bool rest_is_lost = noted && calls.handle(most_noted) != check_of_the_rest();
        arch::Term total{};
        for (int i = 0; i < count_; ++i) {
            const Handle before = noted && i < most_noted ? calls.handle(i) : at(i);
            const bool lost = rest_is_lost && i >= most_noted;
            const Size size = lost ? maybe_message : table.get(before);
            if (lost || before != at(i)) table.set(at(i), size);
            const arch::Term term = term_of(size, order.step);
            total = {total.value + term.value, total.unknown | term.unknown};
        }
        return total;
    }

    static bool may_be_replaced() { return library.abi == Abi::open_mpi || library.abi == Abi::standard; }

private:
    static constexpr int most_noted = NotedCalls::most_handles - 1;

    Handle at(int index) const { return handle_at(library.abi, array_, index); }

    std::uint64_t check_of_the_rest() const {
        std::uint64_t check = 0;
        for (int i = most_noted; i < count_; ++i) check = NotedCalls::mixed(check, at(i));
        return check;
    }

    std::uint64_t array_;
    int count_;
};

bool starts_requests(Form form) { return form == Form::start || form == Form::startall; }

void note_call(arch::ProbeFrame frame, Order order) {
    NotedCalls calls(order.calls, frame);
    if (library.linked_in && calls.is_within_another()) return;
    calls.note(order.signature);
    if (starts_requests(order.signature.form) && StartedRequests::may_be_replaced())
        StartedRequests(order.signature.form, frame.argument(0), frame.argument(1)).note(calls);
}

Size exact_size(const NotedCalls::Call& call) {
    const QueryScope scope;
    return MessageSize(library, call.signature, call.arguments).exact();
}

/// `wanted` is false outside the procedure of the focus. Requests are followed there too.
arch::Term end_call(arch::ProbeFrame frame, Order order, bool wanted) {
    NotedCalls calls(order.calls, frame);
    NotedCalls::Call call;
    if (!calls.take(call) || static_cast<int>(frame.result()) != 0) return {};
    const Signature signature = call.signature;
    if (signature.persistent) {
        if (library.abi == Abi::unknown) return {};
        const Handle request = handle_at(library.abi, call.arguments[signature.arguments - 1], 0);
        RequestTable(library.request_table, order.epoch).set(request, exact_size(call));
        return {};
    }
    if (starts_requests(signature.form)) {
        const arch::Term sum = StartedRequests(signature.form, call.arguments[0], call.arguments[1]).sum(calls, order);
        return wanted ? sum : arch::Term{};
    }
    if (!wanted) return {};
    if (order.step == Order::Step::count_bytes) return term_of(exact_size(call), order.step);
    return term_of(MessageSize(library, signature, call.arguments).at_least(), order.step);
}

/// The top byte of an MPICH handle gives its kind. A predefined datatype's has its size in the second byte.
enum MpichKind : std::uint32_t { predefined = 0x4c, direct = 0x8c, indirect = 0xcc };

bool looks_like_datatype(Handle value) {
    if (library.abi == Abi::mpich) {
        const auto handle = static_cast<std::uint32_t>(value);
        const bool is_int = value == handle || static_cast<Size>(value) == static_cast<std::int32_t>(handle);
        const std::uint32_t kind = handle >> 24, index = handle & 0xff'ffff;
        return is_int && ((kind == predefined && index >> 16 == 0) || (kind == direct && index >> 8 == 0) ||
                          (kind == indirect && index >> 20 == 0));
    }
    if (library.abi != Abi::open_mpi || library.null_datatype == 0 || value == library.null_datatype) return false;
    if (value % sizeof value != 0 || !arch::is_readable(value)) return false;
    // An object of Open MPI starts with its class, which predefined datatypes share with the null one.
    const auto class_of = [](Handle object) { return *reinterpret_cast<const std::uint64_t*>(object); };
    return class_of(value) != 0 &&
           (class_of(value) == library.datatype_class || class_of(value) == class_of(library.null_datatype));
}

/// For the user's expressions. Here nobody has checked the value, and a question about a wrong one would end the job.
Size unchecked_type_size(Handle value) {
    if (QueryScope::is_under_way() || !looks_like_datatype(value)) return unknown_size;
    if (library.abi == Abi::mpich && static_cast<std::uint32_t>(value) >> 24 == predefined) return value >> 8 & 0xff;
    const arch::SavedVectorRegisters saved;
    const QueryScope scope;
    int initialized = 0, finalized = 0;
    const bool answers = ask(library.queries.initialized, &initialized) && ask(library.queries.finalized, &finalized);
    return answers && initialized && !finalized ? type_size(library.queries, value) : unknown_size;
}

} // namespace

extern "C" [[gnu::section(".text.entry"), gnu::force_align_arg_pointer]] arch::Term
serve_probe(arch::ProbeFrame frame, std::uint64_t value, Order order) {
    switch (order.step) {
    case Order::Step::note_call: note_call(frame, order); return {};
    case Order::Step::lose_call: NotedCalls(order.calls, frame).lose(); return {};
    case Order::Step::type_size: return term_of(unchecked_type_size(value), order.step);
    default: return end_call(frame, order, value != 0);
    }
}

} // namespace pleat::mpi
