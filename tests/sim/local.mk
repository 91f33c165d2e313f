# The GPU simulator, and the module built for it from the same sources. Neither is ever installed.
sim_sources = \
	tests/sim/address_space.cpp \
	tests/sim/blocks.cpp \
	tests/sim/cublas.cpp \
	tests/sim/cudnn_rnn.cpp \
	tests/sim/cudnn_setup.cpp \
	tests/sim/device.cpp \
	tests/sim/memory.cpp \
	tests/sim/nccl.cpp \
	tests/sim/streams.cpp

sim_headers = \
	tests/sim/address_space.h \
	tests/sim/cuda_runtime.h \
	tests/sim/device.h \
	tests/sim/rnn.h \
	tests/sim/streams.h

EXTRA_DIST += $(sim_sources) $(sim_headers) tests/sim/nvcc

if HAVE_CUDA
sim_objects = $(sim_sources:.cpp=.o)
simulated_objects = $(cuda_sources:cuda/%.cu=tests/sim/module/%.o)
sim_includes = -I$(abs_srcdir)/tests/sim -I$(abs_builddir) -I$(abs_srcdir) -I$(abs_srcdir)/src -I$(abs_srcdir)/src/include \
	-isystem $(CUDA_ROOT)/include $(CUDA_CPPFLAGS)
sim_cxx = $(CXX) -std=c++17 -O2 -fPIC -U_FORTIFY_SOURCE -Wall -Wextra $(WERROR) $(sim_includes)
simulated_flags = -x c++ -fvisibility=hidden -DSECANT_SIMULATED_CUDA -Ddlopen=sim_dlopen

check_DATA = tests/sim/secant-cuda.so tests/sim/compiler
CLEANFILES += $(check_DATA) tests/sim/libsecant-sim.so $(sim_objects) $(simulated_objects)

$(sim_objects): %.o: %.cpp $(sim_headers) config.h
	$(AM_V_GEN)$(MKDIR_P) tests/sim && $(sim_cxx) $(GSL_CFLAGS) -c $< -o $@

$(simulated_objects): tests/sim/module/%.o: cuda/%.cu $(cuda_prerequisites) tests/sim/cuda_runtime.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(sim_cxx) $(simulated_flags) -c $< -o $@

tests/sim/libsecant-sim.so: $(sim_objects) libchecker.la
	$(AM_V_GEN)$(CXX) -shared -Wl,-Bsymbolic,-rpath,$(CUDA_ROOT)/lib64 $(sim_objects) .libs/libchecker.a $(BLAS_LIBS) -ldl -o $@

tests/sim/secant-cuda.so: $(simulated_objects) tests/sim/libsecant-sim.so
	$(AM_V_GEN)$(CXX) -shared -Wl,-z,defs $(simulated_objects) '$(abs_builddir)/tests/sim/libsecant-sim.so' -o $@

# For the tests that build plug-ins, or the module with a planted fault: the compiler, the module's flags, and its sources.
tests/sim/compiler: Makefile
	$(AM_V_GEN)$(MKDIR_P) tests/sim && printf '%s\n' '$(sim_cxx)' '$(simulated_flags)' '$(cuda_sources)' >$@
endif
