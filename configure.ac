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

dnl Clang also counts a test of a double for zero as a conversion, and warns of each loop that it leaves scalar.
AC_CHECK_DECL([__clang__], [AC_SUBST([QUIET_CFLAGS], ["-Wno-float-conversion -Wno-pass-failed"])])

AS_CASE([" $CFLAGS "], [*" -ffast-math "* | *" -Ofast "*],
        [AC_MSG_ERROR([-ffast-math and -Ofast hide NaN, which Secant exists to find])])

AC_SEARCH_LIBS([cos], [m])
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([GSL], [gsl])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([ZIP], [libzip >= 1.7])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([DEFLATE], [libdeflate])
PKG_CHECK_MODULES([LZF], [liblzf])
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

AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR], [the CUDA Toolkit; found through nvcc by default])], [],
            [with_cuda=check])
AC_ARG_WITH([cuda-arch], [AS_HELP_STRING([--with-cuda-arch=LIST], [compute capabilities (80,90); the last also gets PTX])],
            [], [with_cuda_arch=80,90])
AC_ARG_VAR([NVCCFLAGS], [further flags for nvcc])
AC_ARG_VAR([CUDA_CPPFLAGS], [-I flags for cuDNN and NCCL, where they lie outside the toolkit])
AC_CHECK_PROGS([CXX], [g++ c++ clang++])
AS_CASE([$with_cuda], [no], [], [yes | check], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])],
        [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
have_cuda=no
AC_DEFUN([SEC_CUDA_HEADER], [AC_MSG_CHECKING([for $1])
  printf '#include <%s>\n#if !(%s)\n#error too old\n#endif\n' '$1' '$2' >conftest.cu
  AS_IF([$NVCC $NVCCFLAGS $CUDA_CPPFLAGS -E conftest.cu >/dev/null 2>&AS_MESSAGE_LOG_FD], [AC_MSG_RESULT([yes]); $3],
        [AC_MSG_RESULT([no])])
  rm -f conftest.cu])
AS_IF([test -n "$NVCC" && test "x$with_cuda" != xno],
      [SEC_CUDA_HEADER([cublas_v2.h], [CUDART_VERSION >= 12000], [have_cuda=yes])])
AS_IF([test $have_cuda = yes],
  [SEC_CUDA_HEADER([cudnn.h], [CUDNN_MAJOR >= 9], [AC_DEFINE([HAVE_CUDNN], [1], [Define if cuDNN's header is there.])])
   SEC_CUDA_HEADER([nccl.h], [NCCL_VERSION_CODE >= 21400], [AC_DEFINE([HAVE_NCCL], [1], [Define if NCCL's header is there.])])
   for arch in $(echo "$with_cuda_arch" | sed 's/sm_//g; s/\.//g; s/[[,;]]/ /g'); do
     CUDA_GENCODE="$CUDA_GENCODE -gencode=arch=compute_$arch,code=sm_$arch"
   done
   AC_SUBST([CUDA_GENCODE], ["$CUDA_GENCODE -gencode=arch=compute_$arch,code=compute_$arch"])
   AC_SUBST([CUDA_ROOT], [$(dirname "$(dirname "$(readlink -f "$NVCC")")")])],
  [AS_CASE([$with_cuda], [no | check], [], [AC_MSG_ERROR([CUDA 12 or later, with nvcc and cuBLAS, is missing])])])
AM_CONDITIONAL([HAVE_CUDA], [test $have_cuda = yes])

AM_PATH_PYTHON([3.9], [], [pythondir='${prefix}/lib/python3/dist-packages'])

AC_PATH_PROG([LOWDOWN], [lowdown])
AS_IF([test -z "$LOWDOWN"], [AC_MSG_WARN([lowdown is missing, so the man pages will not be built])])
AM_CONDITIONAL([HAVE_LOWDOWN], [test -n "$LOWDOWN"])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_CONFIG_FILES([Makefile secant.pc:src/secant.pc.in])
AC_OUTPUT
