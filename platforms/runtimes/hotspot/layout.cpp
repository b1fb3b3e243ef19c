#include "platforms/runtimes/hotspot/layout.hpp"

#include "common/error.hpp"

namespace pleat::hotspot {
namespace {

constexpr std::size_t most_flags = 4096;

std::uint64_t version_of(const VmStructs& structs, const MemoryReader& memory) {
    const std::uint64_t version = read_field(memory, structs.field({"Abstract_VM_Version::_vm_major_version"}));
    // Before Java 9, that was the number of HotSpot itself. Such a JVM has only one heap of code.
    if (!structs.find({"CodeCache::_heaps"})) fail("it is Java 8 or older");
    if (version < oldest_version || version > newest_version) fail("it is Java {}", version);
    return version;
}

} // namespace

Layout::Layout(const VmStructs& structs, const MemoryReader& memory) : version(version_of(structs, memory)) {
    call_stub_return_address = structs.field({"StubRoutines::_call_stub_return_address"});
    collected_heap = structs.field({"Universe::_collectedHeap"});
    total_collections = structs.field({"CollectedHeap::_total_collections"});

    code_cache = {structs.field({"CodeCache::_heaps"}),
                  structs.field({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}),
                  structs.field({"GrowableArray<int>::_data"})};
    code_heap = {structs.field({"CodeHeap::_memory"}).offset, structs.field({"CodeHeap::_segmap"}).offset,
                 structs.field({"VirtualSpace::_low_boundary"}), structs.field({"VirtualSpace::_high_boundary"}),
                 structs.field({"CodeHeap::_log2_segment_size"})};
    heap_block = {structs.size_of("HeapBlock"), structs.field({"HeapBlock::Header::_used"})};
    code_blob = {.name = structs.field({"CodeBlob::_name"}),
                 .size = structs.field({"CodeBlob::_size"}),
                 .frame_size = structs.field({"CodeBlob::_frame_size"}),
                 .frame_complete_offset = structs.field({"CodeBlob::_frame_complete_offset"}),
                 .code = structs.field({"CodeBlob::_code_begin", "CodeBlob::_code_offset"}),
                 .data_offset = structs.field({"CodeBlob::_data_offset"})};
    nmethod = {.size = structs.size_of("nmethod"),
               .method = structs.field({"nmethod::_method", "CompiledMethod::_method"}),
               .compile_id = structs.field({"nmethod::_compile_id"}),
               .orig_pc_offset = structs.field({"nmethod::_orig_pc_offset"}),
               .deopt_handler =
                   structs.field({"nmethod::_deopt_handler_offset", "CompiledMethod::_deopt_handler_begin"}),
               .deopt_mh_handler =
                   structs.field({"nmethod::_deopt_mh_handler_offset", "CompiledMethod::_deopt_mh_handler_begin"}),
               .scopes_pcs_offset = structs.field({"nmethod::_scopes_pcs_offset"}),
               .scopes_data = structs.field({"nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin"}),
               .immutable_data = structs.find({"nmethod::_immutable_data"})};
    if (!nmethod.immutable_data) nmethod.dependencies_offset = structs.field({"nmethod::_dependencies_offset"});
    code_blob.mutable_data = structs.find({"CodeBlob::_mutable_data"});
    if (code_blob.mutable_data)
        code_blob.relocation_size = structs.field({"CodeBlob::_relocation_size"});
    else
        nmethod.metadata_offset = structs.field({"nmethod::_metadata_offset"});
    pc_desc = {structs.size_of("PcDesc"), structs.field({"PcDesc::_pc_offset"}),
               structs.field({"PcDesc::_scope_decode_offset"})};

    method_const_method = structs.field({"Method::_constMethod"});
    const_method = {.size = structs.size_of("ConstMethod"),
                    .constants = structs.field({"ConstMethod::_constants"}),
                    .words = structs.field({"ConstMethod::_constMethod_size"}),
                    .flags = structs.field({"ConstMethod::_flags._flags", "ConstMethod::_flags"}),
                    .code_size = structs.field({"ConstMethod::_code_size"}),
                    .name_index = structs.field({"ConstMethod::_name_index"})};
    constant_pool = {structs.size_of("ConstantPool"), structs.field({"ConstantPool::_pool_holder"}),
                     structs.find({"ConstantPool::_source_file_name_index"})};
    klass = {structs.field({"Klass::_name"}), structs.find({"InstanceKlass::_source_file_name_index"})};
    symbol = {structs.field({"Symbol::_length"}), structs.field({"Symbol::_body"})};
    flag = {structs.size_of("JVMFlag"), structs.field({"JVMFlag::flags"}), structs.field({"JVMFlag::numFlags"}),
            structs.field({"JVMFlag::_name"}), structs.field({"JVMFlag::_addr"})};
}

std::optional<bool> flag_value(const Layout& layout, const MemoryReader& memory, std::string_view name) {
    const std::size_t count = std::min(read_field(memory, layout.flag.count), most_flags);
    const Record flags(memory, read_field(memory, layout.flag.flags), count * layout.flag.size);
    Texts texts(memory);
    for (std::size_t i = 0; i < count; ++i) {
        const auto member = [&](Field field) { return flags[{i * layout.flag.size + field.offset, field.size}]; };
        if (texts.at(member(layout.flag.name)) == name)
            return read_field(memory, {member(layout.flag.address), sizeof(bool)}) != 0;
    }
    return std::nullopt;
}

} // namespace pleat::hotspot
