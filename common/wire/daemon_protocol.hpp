#pragma once

#include "common/wire/codec.hpp"
#include "wire/daemon.h"

PLEAT_WIRE_MESSAGE(to_daemon);
PLEAT_WIRE_MESSAGE(from_daemon);
