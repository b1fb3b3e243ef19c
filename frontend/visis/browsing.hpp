#pragma once

#include "common/wire/visi_protocol.hpp"
#include "frontend/store/store.hpp"

// The answers to a visi's questions about resources and stacks, as encoded messages.
namespace pleat {

std::string encode_children(const Resources& resources, NodeId parent, std::size_t limit);
/// The nodes whose names hold `text` in any letter case: first those that start with it, then the shortest.
std::string encode_matches(const Resources& resources, const char* text, std::size_t limit);
std::string encode_stacks(const Store& store, const Focus& focus, std::size_t phase, const visi_stacks& question);
std::string encode_trace(const TraceTables& tables, const visi_trace& question);
std::string encode_findings(const std::vector<Finding>& findings);
std::string encode_search(const std::vector<SearchStep>& search);
std::string encode_facts(const Store& store, const std::string& subject);

} // namespace pleat
