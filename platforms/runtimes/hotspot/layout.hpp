#pragma once

#include "platforms/runtimes/hotspot/vm_structs.hpp"

namespace pleat::hotspot {

constexpr std::uint64_t oldest_version = 11, newest_version = 25;

/// Where one JVM keeps what is read of it. The members have the names of HotSpot's classes and fields.
struct Layout {
    /// Fails, with the reason, for a JVM that cannot be read.
    Layout(const VmStructs& structs, const MemoryReader& memory);

    std::uint64_t version;
    Field call_stub_return_address, collected_heap, total_collections;

    struct {
        Field heaps, length, data;
    } code_cache;
    struct {
        Address memory, segmap; ///< two VirtualSpaces
        Field low_boundary, high_boundary, log2_segment_size;
    } code_heap;
    struct {
        std::size_t size;
        Field used;
    } heap_block;
    struct {
        Field name, size, frame_size, frame_complete_offset, code, data_offset;
        Field mutable_data, relocation_size; ///< from version 25
    } code_blob;
    struct {
        std::size_t size;
        Field method, compile_id, orig_pc_offset, deopt_handler, deopt_mh_handler, scopes_pcs_offset, scopes_data;
        Field metadata_offset;     ///< up to version 24
        Field dependencies_offset; ///< up to version 22
        Field immutable_data;      ///< from version 23
    } nmethod;
    struct {
        std::size_t size;
        Field pc_offset, scope_decode_offset;
    } pc_desc;

    Field method_const_method;
    struct {
        std::size_t size;
        Field constants, words, flags, code_size, name_index;
    } const_method;
    struct {
        std::size_t size;
        Field pool_holder, source_file_name_index;
    } constant_pool;
    struct {
        Field name, source_file_name_index; ///< that index, until it moved to the constant pool
    } klass;
    struct {
        Field length, body;
    } symbol;
    struct {
        std::size_t size;
        Field flags, count, name, address;
    } flag;

    bool numbers_exclude_zero() const { return version >= 20; }
};

/// Of a boolean -XX option; nothing if the JVM has no such option.
std::optional<bool> flag_value(const Layout& layout, const MemoryReader& memory, std::string_view name);

} // namespace pleat::hotspot
