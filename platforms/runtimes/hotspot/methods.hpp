#pragma once

#include "platforms/runtimes/hotspot/encodings.hpp"
#include "platforms/runtimes/hotspot/layout.hpp"
#include "platforms/runtimes/runtime.hpp"

namespace pleat::hotspot {

/// A method, or a stub, and the line that it is at.
struct Call {
    ProcedureId procedure = any_procedure;
    std::uint32_t line = 0;
    bool is_runtimes = true;
    /// Of a wait in it, if it is the runtime's and the user's code has called it.
    Purpose purpose = Purpose::other;
};

struct Method {
    Call call; ///< without a line
    Address bytecodes = 0;
    std::uint64_t code_size = 0;
    LineTable lines;

    Call at(std::uint64_t bytecode_index) const {
        return {call.procedure, lines.line_at(bytecode_index), call.is_runtimes, call.purpose};
    }
};

/// Names the JVM's `Method` structures.
class Methods {
public:
    Methods(RuntimeHost& host, const Layout& layout) : host_(host), memory_(host.memory()), layout_(layout) {}

    /// Null if no method is there. It is valid until forget().
    const Method* at(Address address);
    /// For when classes may have been unloaded or redefined, so that their memory may hold others.
    void forget();

private:
    struct Class {
        std::string name; ///< empty if it could not be read
        std::string file;
    };

    std::optional<Method> read(Address address);
    Class read_class(Address constant_pool) const;
    /// These are empty where they cannot be read.
    std::string symbol_at(Address address) const;
    std::string symbol_in(Address constant_pool, std::uint64_t index) const;

    RuntimeHost& host_;
    MemoryReader memory_;
    const Layout& layout_;
    std::unordered_map<Address, Class> classes_; ///< by constant pool
    std::unordered_map<Address, Method> methods_;
};

} // namespace pleat::hotspot
