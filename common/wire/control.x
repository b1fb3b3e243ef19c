/* Between a run and a later `pleat hosts --run` or `pleat attach --run`: one request and one reply. */

%#include "wire/shared.h"

const CONTROL_MAX_OUTPUT = 16000000;

enum control_kind { CONTROL_HOSTS_AS_TEXT = 0, CONTROL_HOSTS_AS_JSON = 1, CONTROL_ATTACH = 2 };

struct control_request {
    wire_hello hello;
    control_kind kind;
    wire_name target;
};

struct control_reply {
    wire_text error; /* empty: it worked */
    string output<CONTROL_MAX_OUTPUT>;
};
