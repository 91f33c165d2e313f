/* Parses a Python pickle of any protocol as data. Nothing in it is ever called or imported. */
#ifndef SEC_STORE_PICKLE_PARSER_H
#define SEC_STORE_PICKLE_PARSER_H

#include "store/pickle/value.h"
#include "store/stream.h"

typedef struct {
    sec_py_value root;
    sec_py_items persistent; /* every value of that kind in it */
} sec_pickle;

/* Parses the pickle at a stream's position, and leaves the stream after it. Its values live in `pool`. */
int sec_pickle_parse(sec_stream_reader *stream, sec_pool *pool, sec_pickle *pickle);

#endif
