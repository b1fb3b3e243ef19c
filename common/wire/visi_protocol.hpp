#pragma once

#include "common/wire/codec.hpp"
#include "wire/visi.h"

PLEAT_WIRE_MESSAGE(to_visi);
PLEAT_WIRE_MESSAGE(from_visi);
