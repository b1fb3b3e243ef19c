#pragma once

#include <rpc/xdr.h>

/* Two types of any size whose codecs are in codec.cpp and not rpcgen's. They point straight to the C++ objects, so
 * sending a focus copies no name. Null stands for an empty one. */

/* A Path, or other names in order. On the wire: wire_name<WIRE_MAX_DEPTH>. */
typedef struct {
    const void* object;
} wire_names;

/* A Refinement. On the wire: an array of each hierarchy's name and its wire_names. */
typedef struct {
    const void* object;
} wire_refinement;

#ifdef __cplusplus
extern "C" {
#endif
bool_t xdr_wire_names(XDR* stream, wire_names* names);
bool_t xdr_wire_refinement(XDR* stream, wire_refinement* refinement);
#ifdef __cplusplus
}
#endif
