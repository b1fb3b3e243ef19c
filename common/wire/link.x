/* Between the frontend and pleat-link, which keeps a remote host's pleatd and programs in touch with it.
 *
 * Messages from LINK_BYTES on are counted, and kept until the other side has acknowledged them. A new connection
 * begins with each side's LINK_HELLO, and goes on from the first message that the other has not had. */

%#include "wire/shared.h"

const LINK_MAX_BYTES = 65536;
const LINK_MAX_WORD = 131072; /* Linux's limit on one argument */
const LINK_MAX_WORDS = 100000;

struct link_hello {
    wire_hello hello;
    unsigned hyper received;
};

/* Sent each second. As in NTP's symmetric mode, it echoes the other side's last beat. */
struct link_beat {
    unsigned hyper received;
    hyper sent_at;
    hyper echo_sent_at;     /* on the other side's clock; 0: there has been no beat yet */
    hyper echo_received_at; /* on this side's */
    unsigned replies;       /* how many more beats are to go back and forth at once */
};

#ifdef RPC_HDR
enum link_stream { LINK_DAEMON = 0, LINK_STDOUT = 1, LINK_STDERR = 2 };
#else
%#include "common/wire/enum_codec.h"
%WIRE_ENUM_CODEC(link_stream, LINK_STDERR)
#endif

struct link_bytes {
    link_stream stream;
    opaque bytes<LINK_MAX_BYTES>;
};

typedef string link_word<LINK_MAX_WORD>;

struct link_launch {
    wire_text directory;
    link_word command<LINK_MAX_WORDS>;
};

struct link_release {
    int pid;
    wire_text problem; /* empty: it is being measured */
};

enum link_kind {
    LINK_HELLO = 0,
    LINK_BEAT = 1,
    LINK_GOODBYE = 2,
    LINK_BYTES = 3,
    LINK_LAUNCH = 4,       /* to the host: start the program, held before its exec */
    LINK_WAITING = 5,      /* from the host: this process waits to be adopted */
    LINK_RELEASE = 6,      /* to the host: it may call exec now */
    LINK_SIGNAL = 7,       /* to the host: for the program's process group */
    LINK_WRITTEN = 8,      /* to the host: this many more bytes of output have been written out */
    LINK_EXITED = 9,       /* from the host, after the program's output: its status as in a shell */
    LINK_DAEMON_GONE = 10, /* from the host: how pleatd ended */
    LINK_TRACER = 11       /* to `pleat exec`: the daemon that will trace it. LINK_WAITING and LINK_RELEASE follow. */
};

union link_message switch (link_kind kind) {
case LINK_HELLO: link_hello hello;
case LINK_BEAT: link_beat beat;
case LINK_GOODBYE: void;
case LINK_BYTES: link_bytes bytes;
case LINK_LAUNCH: link_launch launch;
case LINK_WAITING: int waiting;
case LINK_RELEASE: link_release release;
case LINK_SIGNAL: int signal;
case LINK_WRITTEN: unsigned written;
case LINK_EXITED: int status;
case LINK_DAEMON_GONE: wire_text how;
case LINK_TRACER: int tracer;
};
