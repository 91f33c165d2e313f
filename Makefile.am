ACLOCAL_AMFLAGS = -I .aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -DSEC_MODULE_FOLDER='"$(pkglibdir)"' -DSEC_DATA_FOLDER='"$(pkgdatadir)"' \
	-DSEC_PYTHON_FOLDER='"$(pythondir)"' \
	-I$(srcdir) -I$(srcdir)/src -I$(srcdir)/src/include \
	$(GSL_CFLAGS) $(HDF5_CFLAGS) $(JANSSON_CFLAGS) $(XXHASH_CFLAGS) $(ZIP_CFLAGS) $(ZLIB_CFLAGS) \
	$(DEFLATE_CFLAGS) $(LZF_CFLAGS) $(BLAS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -fopenmp-simd -fno-trapping-math -ftree-vectorize \
	-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes $(QUIET_CFLAGS) $(WERROR)

checker_sources =
app_sources =
secant_SOURCES =
pkglib_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST = LICENSE bootstrap
pkginclude_HEADERS = src/include/secant/access.h src/include/secant/half.h src/include/secant/kernel.h \
	src/include/secant/secant.h
pkgconfig_DATA = secant.pc

include src/core/local.mk
include src/ops/local.mk
include src/device/local.mk
include src/cpu/local.mk
include src/emu/local.mk
include src/verify/local.mk
include src/store/local.mk
include datasets/local.mk
include src/train/local.mk
include src/run/local.mk
include src/report/local.mk
include src/cli/local.mk
include src/python/local.mk
include cuda/local.mk
include checks/local.mk
include man/local.mk
include tests/local.mk
include tests/sim/local.mk

# libsecant is the checker alone. The command links the same objects, since the library hides their symbols.
noinst_LTLIBRARIES = libchecker.la libemu.la $(reference_libraries)
libchecker_la_SOURCES = $(checker_sources)
libchecker_la_LIBADD = $(reference_libraries) $(GSL_LIBS)

lib_LTLIBRARIES = libsecant.la
libsecant_la_SOURCES =
libsecant_la_LIBADD = libchecker.la
libsecant_la_LDFLAGS = -version-info 0:0:0 -no-undefined -pthread

noinst_LIBRARIES = libapp.a $(tuned_libraries)
libapp_a_SOURCES = $(app_sources)

# The BLAS comes before GSL, which brings a slow CBLAS of its own.
app_libraries = libapp.a $(tuned_libraries) $(BLAS_LIBS) libchecker.la $(HDF5_LIBS) $(JANSSON_LIBS) $(XXHASH_LIBS) \
	$(CSV_LIBS) $(ZIP_LIBS) $(ZLIB_LIBS) $(DEFLATE_LIBS) $(LZF_LIBS)

bin_PROGRAMS = secant
secant_LDADD = $(app_libraries)
