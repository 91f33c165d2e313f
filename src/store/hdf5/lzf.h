/* The filter lzf, which h5py has built in. */
#ifndef SEC_STORE_HDF5_LZF_H
#define SEC_STORE_HDF5_LZF_H

/* Lets the library unpack it. */
void sec_h5_register_lzf(void);

#endif
