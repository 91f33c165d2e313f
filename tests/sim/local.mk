# The stand-ins for cuBLAS, cuDNN, NCCL and the driver, and the GPU module's own objects linked to them and to the
# emulator. Neither is ever installed.
sim_sources = \
	tests/sim/cublas.cpp \
	tests/sim/cudnn_rnn.cpp \
	tests/sim/cudnn_setup.cpp \
	tests/sim/driver.cpp \
	tests/sim/nccl.cpp \
	tests/sim/stand_in.cpp

sim_headers = \
	tests/sim/lint.h \
	tests/sim/lstm_layer.h \
	tests/sim/rnn.h \
	tests/sim/stand_in.h

EXTRA_DIST += $(sim_sources) $(sim_headers)

if HAVE_CUDA
sim_objects = $(sim_sources:.cpp=.o)
sim_includes = -I$(abs_builddir) -I$(abs_srcdir) -I$(abs_srcdir)/src -I$(abs_srcdir)/src/include \
	-isystem $(CUDA_ROOT)/include $(CUDA_CPPFLAGS)
sim_link = $(CXX) -shared -Wl,-z,defs,--wrap=dlopen $(abs_builddir)/tests/sim/libsecant-sim.so \
	$(abs_builddir)/.libs/secant-emu.so -Wl,-rpath,$(abs_builddir)/.libs

check_DATA = tests/sim/secant-cuda.so tests/sim/commands
CLEANFILES += $(check_DATA) tests/sim/libsecant-sim.so $(sim_objects)

$(sim_objects): %.o: %.cpp $(sim_headers) config.h
	$(AM_V_GEN)$(MKDIR_P) tests/sim && $(CXX) -std=c++17 -O2 -fPIC -Wall -Wextra $(WERROR) $(sim_includes) $(GSL_CFLAGS) -c $< -o $@

tests/sim/libsecant-sim.so: $(sim_objects) libchecker.la secant-emu.la
	$(AM_V_GEN)$(CXX) -shared -Wl,-Bsymbolic,-rpath,$(abs_builddir)/.libs:$(CUDA_ROOT)/lib64 $(sim_objects) \
		.libs/libchecker.a .libs/secant-emu.so $(BLAS_LIBS) -ldl -o $@

tests/sim/secant-cuda.so: $(cuda_objects) tests/sim/libsecant-sim.so
	$(AM_V_GEN)$(sim_link:-shared=-shared $(cuda_objects)) -o $@

# For the tests that plant a fault in the module: how it is compiled and linked, and its sources.
tests/sim/commands: Makefile
	$(AM_V_GEN)$(MKDIR_P) tests/sim && printf '%s\n' '$(NVCC) $(nvcc_language) $(NVCCFLAGS) $(sim_includes)' '$(sim_link)' '$(cuda_sources)' >$@
endif
