#pragma once

#include "common/model/metric.hpp"
#include "common/text/section_file.hpp"

namespace pleat {

/// Reads a `%begin metric NAME` section. `check` sees each attribute that holds an expression.
Metric read_metric(const SectionFile::Section& section,
                   const std::function<void(const SectionFile::Attribute&)>& check = {});

} // namespace pleat
