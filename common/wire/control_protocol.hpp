#pragma once

#include "common/wire/codec.hpp"
#include "wire/control.h"

PLEAT_WIRE_MESSAGE(control_request);
PLEAT_WIRE_MESSAGE(control_reply);
