# The GPU module. It links the CUDA runtime statically and loads the other libraries, so it opens on any machine.
cuda_sources = \
	cuda/cudnn/lstm.cu \
	cuda/cudnn/mixed.cu \
	cuda/cudnn/network.cu \
	cuda/dense.cu \
	cuda/failure.cu \
	cuda/host_link.cu \
	cuda/losses.cu \
	cuda/lstm/schedule.cu \
	cuda/memory.cu \
	cuda/module.cu \
	cuda/product.cu \
	cuda/rows.cu \
	cuda/runtime.cu \
	cuda/sum/all_reduce.cu \
	cuda/sum/nccl_sum.cu \
	cuda/sum/peer_sum.cu \
	cuda/update.cu

cuda_headers = \
	cuda/context.h \
	cuda/cudnn/api.h \
	cuda/cudnn/lstm.h \
	cuda/cudnn/mixed.h \
	cuda/cudnn/network.h \
	cuda/dense.h \
	cuda/failure.h \
	cuda/host_link.h \
	cuda/kernel_list.h \
	cuda/launch.h \
	cuda/library.h \
	cuda/losses.h \
	cuda/lstm/cell.h \
	cuda/lstm/op.h \
	cuda/lstm/plan.h \
	cuda/lstm/schedule.h \
	cuda/memory.h \
	cuda/product.h \
	cuda/replay.h \
	cuda/rows.h \
	cuda/runtime.h \
	cuda/sum/all_reduce.h \
	cuda/sum/nccl_sum.h \
	cuda/sum/peer_sum.h \
	cuda/transpose.h \
	cuda/update.h

cuda_prerequisites = $(cuda_headers) config.h src/core/status.h src/device/backend.h src/device/module.h src/ops/adam.h
cuda_includes = -I. -I$(srcdir) -I$(srcdir)/src -I$(srcdir)/src/include $(CUDA_CPPFLAGS)
cuda_objects = $(cuda_sources:.cu=.o)
EXTRA_DIST += $(cuda_sources) $(cuda_headers)

if HAVE_CUDA
execmoduledir = $(pkglibdir)
execmodule_DATA = cuda/secant-cuda.so
CLEANFILES += cuda/secant-cuda.so $(cuda_objects)

# The tests run these very objects on the emulator, which needs PTX for sm_80 as plain text. It and compute-sanitizer
# name lines by -lineinfo.
nvcc_language = -std=c++17 -O2 --extended-lambda -gencode=arch=compute_80,code=compute_80 --no-compress -lineinfo

# Under --enable-werror, a register spill is an error too.
nvcc_flags = $(nvcc_language) $(CUDA_GENCODE) -Xptxas -warn-spills \
	-Xcompiler -fPIC,-fvisibility=hidden,-Wall,-Wextra $(WERROR:-Werror=-Werror all-warnings -Xcompiler -Werror)

$(cuda_objects): %.o: %.cu $(cuda_prerequisites)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(nvcc_flags) $(NVCCFLAGS) $(cuda_includes) -c $< -o $@

cuda/secant-cuda.so: $(cuda_objects)
	$(AM_V_GEN)$(NVCC) -shared $(CUDA_GENCODE) $(NVCCFLAGS) -Xlinker --exclude-libs,ALL $(cuda_objects) -ldl -o $@
endif
