AC_PREREQ([2.69])
AC_INIT([Secant], [0.1.0], [], [secant])
AC_CONFIG_SRCDIR([src/include/secant/kernel.h])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux/m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AC_PROG_AWK
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

AS_CASE([" $CFLAGS "], [*" -ffast-math "* | *" -Ofast "*],
        [AC_MSG_ERROR([-ffast-math and -Ofast hide NaN, which Secant exists to find])])

AC_SEARCH_LIBS([cos], [m])
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([GSL], [gsl])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([ZIP], [libzip >= 1.7])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([HDF5], [hdf5-serial >= 1.10], [], [PKG_CHECK_MODULES([HDF5], [hdf5 >= 1.10])])

AC_ARG_WITH([blas], [AS_HELP_STRING([--with-blas=NAME], [openblas (the default), blis or mkl])], [], [with_blas=openblas])
AS_CASE([$with_blas],
  [openblas], [blas_module=openblas],
  [mkl], [blas_module=mkl-dynamic-lp64-seq
          AC_DEFINE([SEC_BLAS_MKL], [1], [Define if the CBLAS is MKL.])],
  [blis], [blas_module=blis
           AS_IF([test -z "$BLAS_LIBS" && ! $PKG_CONFIG --exists blis], [BLAS_CFLAGS=" " BLAS_LIBS=-lblis])
           AC_DEFINE([SEC_BLAS_BLIS], [1], [Define if the CBLAS is BLIS.])],
  [AC_MSG_ERROR([--with-blas takes openblas, blis or mkl])])
PKG_CHECK_MODULES([BLAS], [$blas_module])
saved_LIBS=$LIBS
LIBS="$BLAS_LIBS $LIBS"
AC_CHECK_FUNC([cblas_sgemm], [], [AC_MSG_ERROR([$with_blas does not supply cblas_sgemm])])
LIBS=$saved_LIBS

AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])], [AC_MSG_ERROR([libcsv is missing])])

AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [do not look for MPI])], [], [with_mpi=check])
have_mpi=no
AS_IF([test "x$with_mpi" != xno],
      [PKG_CHECK_MODULES([MPI], [mpi-c], [have_mpi=yes],
         [PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes], [PKG_CHECK_MODULES([MPI], [mpich], [have_mpi=yes], [:])])])])
AS_IF([test "x$with_mpi$have_mpi" = xyesno], [AC_MSG_ERROR([MPI is missing])])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])

AC_PATH_PROG([LOWDOWN], [lowdown])
AS_IF([test -z "$LOWDOWN"], [AC_MSG_WARN([lowdown is missing, so the man pages will not be built])])
AM_CONDITIONAL([HAVE_LOWDOWN], [test -n "$LOWDOWN"])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_CONFIG_FILES([Makefile secant.pc:src/secant.pc.in])
AC_OUTPUT
