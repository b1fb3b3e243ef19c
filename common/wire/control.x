/* Between a run and a later `pleat hosts --run` or `pleat attach --run`: one request and one reply. */

%#include "wire/shared.h"

const CONTROL_MAX_OUTPUT = 16000000;

#ifdef RPC_HDR
enum control_kind {
    CONTROL_HOSTS_AS_TEXT = 0,
    CONTROL_HOSTS_AS_JSON = 1,
    CONTROL_ATTACH = 2,
    CONTROL_ATTACH_ALONE = 3 /* without descendants */
};
#else
%#include "common/wire/enum_codec.h"
%WIRE_ENUM_CODEC(control_kind, CONTROL_ATTACH_ALONE)
#endif

struct control_request {
    wire_hello hello;
    control_kind kind;
    wire_name target;
};

struct control_reply {
    wire_text error; /* empty: it worked */
    string output<CONTROL_MAX_OUTPUT>;
};
