checker_sources += \
	src/ops/adam.h \
	src/ops/extent.c \
	src/ops/extent.h \
	src/ops/mistakes/activation.c \
	src/ops/mistakes/attention.c \
	src/ops/mistakes/linear.c \
	src/ops/mistakes/mistake.h \
	src/ops/mistakes/norm.c \
	src/ops/mistakes/optimizer.c \
	src/ops/mistakes/recurrent.c \
	src/ops/mistakes/sigmoid_cross_entropy.c \
	src/ops/mistakes/softmax.c \
	src/ops/mistakes/table.c \
	src/ops/mistakes/table.h \
	src/ops/op.c \
	src/ops/op.h \
	src/ops/real.h \
	src/ops/rounding_noise.c \
	src/ops/rounding_noise.h \
	src/ops/signature.c \
	src/ops/signature.h \
	src/ops/spec.c \
	src/ops/spec.h \
	src/ops/syntax/arithmetic.c \
	src/ops/syntax/arithmetic.h \
	src/ops/syntax/attributes.c \
	src/ops/syntax/attributes.h \
	src/ops/syntax/lexer.c \
	src/ops/syntax/lexer.h \
	src/ops/syntax/limits.c \
	src/ops/syntax/limits.h \
	src/ops/syntax/sharing.c \
	src/ops/syntax/sharing.h \
	src/ops/syntax/suffixes.c \
	src/ops/syntax/suffixes.h \
	src/ops/syntax/tensors.c \
	src/ops/syntax/tensors.h \
	src/ops/table.h \
	src/ops/traits.h

# The references are built once for each precision. They round as they are written, with no fused multiply-add.
# The command also carries their text, for `secant new`.
reference_sources = \
	src/ops/reference/adam.c \
	src/ops/reference/add_rows.c \
	src/ops/reference/attention.c \
	src/ops/reference/attention_query.h \
	src/ops/reference/avg_pool1d.c \
	src/ops/reference/avg_pool2d.c \
	src/ops/reference/batch_norm.c \
	src/ops/reference/clip.c \
	src/ops/reference/conv1d.c \
	src/ops/reference/conv2d.c \
	src/ops/reference/convolution.h \
	src/ops/reference/cross_entropy.c \
	src/ops/reference/embedding.c \
	src/ops/reference/geglu.c \
	src/ops/reference/gelu.c \
	src/ops/reference/gelu_value.h \
	src/ops/reference/grouped_attention.c \
	src/ops/reference/grouped_attention_lengths.c \
	src/ops/reference/grouped_heads.h \
	src/ops/reference/gru.c \
	src/ops/reference/helpers.h \
	src/ops/reference/layer_norm.c \
	src/ops/reference/linear.c \
	src/ops/reference/linear_cross_entropy.c \
	src/ops/reference/log_softmax.c \
	src/ops/reference/lstm.c \
	src/ops/reference/lstm_lengths.c \
	src/ops/reference/lstm_sequence.h \
	src/ops/reference/lstm_stack.c \
	src/ops/reference/matmul.c \
	src/ops/reference/max_pool1d.c \
	src/ops/reference/max_pool2d.c \
	src/ops/reference/moments.h \
	src/ops/reference/momentum.c \
	src/ops/reference/pooling.h \
	src/ops/reference/put_rows.c \
	src/ops/reference/relu.c \
	src/ops/reference/rms_norm.c \
	src/ops/reference/rope.c \
	src/ops/reference/scaled_mm.c \
	src/ops/reference/scaled_mm_blockwise.c \
	src/ops/reference/scaled_mm_rowwise.c \
	src/ops/reference/scaled_product.h \
	src/ops/reference/scan.c \
	src/ops/reference/sgd.c \
	src/ops/reference/sigmoid.c \
	src/ops/reference/sigmoid_cross_entropy.c \
	src/ops/reference/silu.c \
	src/ops/reference/sliding_window.h \
	src/ops/reference/softmax.c \
	src/ops/reference/squared_error.c \
	src/ops/reference/swiglu.c \
	src/ops/reference/tanh.c \
	src/ops/table.c
reference_cflags = $(AM_CFLAGS) -ffp-contract=off -fno-math-errno

reference_libraries = libreference32.la libreference64.la libreference_wide.la
libreference32_la_SOURCES = $(reference_sources)
libreference32_la_CFLAGS = $(reference_cflags) -DSEC_REAL_F32
libreference64_la_SOURCES = $(reference_sources)
libreference64_la_CFLAGS = $(reference_cflags)
libreference_wide_la_SOURCES = $(reference_sources)
libreference_wide_la_CFLAGS = $(reference_cflags) -DSEC_REAL_WIDE
