#pragma once

#include <rpc/xdr.h>

/* XDR allows an enum only its declared values, but the codec that rpcgen writes takes any. A union refuses an unknown
 * kind by itself. Every other enum counts from 0, is hidden from rpcgen's codecs, and gets this one instead. */
#define WIRE_ENUM_CODEC(type, last)                                                                                    \
    bool_t xdr_##type(XDR* stream, type* value) { return xdr_enum(stream, (enum_t*)value) && (u_int)*value <= (last); }
