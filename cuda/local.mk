# The GPU module. It links the CUDA runtime statically and loads the other libraries, so it opens on any machine.
cuda_sources = cuda/all_reduce.cu cuda/cudnn_lstm.cu cuda/dense.cu cuda/failure.cu cuda/losses.cu cuda/lstm.cu \
	cuda/module.cu cuda/product.cu cuda/rows.cu cuda/runtime.cu cuda/update.cu
cuda_headers = cuda/cudnn_api.h cuda/gpu.h cuda/kernels.h cuda/launch.h cuda/library.h cuda/lstm_cell.h \
	cuda/product.h cuda/replay.h
cuda_prerequisites = $(cuda_headers) config.h src/core/status.h src/device/backend.h src/device/module.h src/ops/adam.h
cuda_includes = -I. -I$(srcdir) -I$(srcdir)/src -I$(srcdir)/src/include $(CUDA_CPPFLAGS)
cuda_objects = $(cuda_sources:.cu=.o)
EXTRA_DIST += $(cuda_sources) $(cuda_headers)

if HAVE_CUDA
execmoduledir = $(pkglibdir)
execmodule_DATA = cuda/secant-cuda.so
CLEANFILES += cuda/secant-cuda.so $(cuda_objects)

# Under --enable-werror, a register spill is an error too.
nvcc_flags = -std=c++17 -O2 --extended-lambda $(CUDA_GENCODE) -Xptxas -warn-spills \
	-Xcompiler -fPIC,-fvisibility=hidden,-Wall,-Wextra $(WERROR:-Werror=-Werror all-warnings -Xcompiler -Werror)

$(cuda_objects): %.o: %.cu $(cuda_prerequisites)
	$(AM_V_GEN)$(MKDIR_P) cuda && $(NVCC) $(nvcc_flags) $(NVCCFLAGS) $(cuda_includes) -c $< -o $@

cuda/secant-cuda.so: $(cuda_objects)
	$(AM_V_GEN)$(NVCC) -shared $(CUDA_GENCODE) $(NVCCFLAGS) -Xlinker --exclude-libs,ALL $(cuda_objects) -ldl -o $@
endif
