/* Reads the elements of an HDF5 dataset through a cursor. store/format.h says what each of these does. */
#ifndef SEC_STORE_HDF5_ELEMENTS_H
#define SEC_STORE_HDF5_ELEMENTS_H

#include "store/cursor.h"

/* Does the HDF5 format's `open_cursor`. The grain of a chunked dataset is its chunk. */
int sec_h5_open_cursor(sec_cursor *cursor);

/* Does the HDF5 format's `close_cursor`. */
void sec_h5_close_cursor(sec_cursor *cursor);

/* Does the HDF5 format's `read`. */
int sec_h5_read(sec_cursor *cursor, const sec_box *box, void *values);

/* Does the HDF5 format's `read_texts`. */
int sec_h5_read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts);

#endif
