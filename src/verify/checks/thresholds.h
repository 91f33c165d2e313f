/* Every tuned number that decides a verdict. Numbers that only choose cases are in case/ and exec/.
 * Those that only choose a diagnosis, and constants whose exact value does not matter, are beside the code that uses
 * them.
 *
 * A "rounding" is the eps of a tensor's precision (compare/precision.h). A pair of values is for f32 and f64, and for
 * the 16-bit types and TF32.
 *
 * After each number stands the test that shows why it is there: what goes wrong without it. Unless another file is
 * named, that is the row for this number in tests/thresholds/witnesses.c, on a function from functions.c beside it. */
#ifndef SEC_VERIFY_CHECKS_THRESHOLDS_H
#define SEC_VERIFY_CHECKS_THRESHOLDS_H

#include "verify/compare/precision.h"

/* tests/thresholds defines this otherwise, to make the thresholds variables that it can take away one by one. */
#ifndef SEC_THRESHOLD
#define SEC_THRESHOLD static const
#endif

#define BY_PRECISION(full, low)                                                                                        \
    { [SEC_FULL_PRECISION] = (full), [SEC_LOW_PRECISION] = (low) }

/* ---- The verdict: verdict.c */

/* Relative error. A case that would pass a result that is half wrong has not judged that result. */
SEC_THRESHOLD double SEC_LOW_RESOLUTION = 0.5; /* without it, a faulty `cbrt` in bf16 passes */

/* Relative error. With no reference to back them, finite differences must resolve this in their median case. */
SEC_THRESHOLD double SEC_LOW_RESOLUTION_WITHOUT_REFERENCE = 0.1; /* without it, a faulty `log_sum_exp` in bf16 passes */

/* Fraction of the ordinary cases that may leave a result unjudged. Some must, as a softmax over one element does. */
SEC_THRESHOLD double SEC_MOST_UNJUDGED_CASES = 0.25; /* without it, `repeated_sum` in f16 is inconclusive */

/* Fraction of a tensor's elements that a test must judge, for its resolution to speak for the tensor. */
SEC_THRESHOLD double SEC_LEAST_COVERAGE = 0.5; /* without it, a faulty `tanh_by_sigmoid` in f64 passes */

/* ---- The contract: checks/contract.c, promises.c, mismatch.c, output_range.c and upstream_scaling.c */

/* Calls after the first two, to find a race or a state that shows only now and then. */
SEC_THRESHOLD int SEC_REPEAT_RUNS = 2; /* without it, a faulty `fraction` in f32 passes */

/* Power of eps, times a result's largest element: how far two runs of a nondeterministic kernel may differ. It need
 * only tell another order of sums from a race, since the other checks bound each run. */
SEC_THRESHOLD double SEC_SCATTER_EXPONENT = 1. / 3; /* without it, `unordered_sum` in f32 fails */

/* Roundings of the case's largest value that are added to that, for a result that cancels to about zero. */
SEC_THRESHOLD double SEC_SCATTER_ROUNDINGS = 64; /* without it, `unordered_residual` in f32 fails */

/* Power of eps, times a result's largest element: how far a nondeterministic result must move to count as changed. */
SEC_THRESHOLD double SEC_VARIATION_EXPONENT = 0.5; /* without it, `unordered_pair` in f64 fails */

/* Roundings of an accumulator, times the square root of the case's elements, since each term that is added rounds
 * it. */
SEC_THRESHOLD double SEC_ACCUMULATION_ROUNDINGS = 8; /* without it, `accumulating_sum` in f32 fails */

/* Fraction of an accumulator's old value. If less remains, it was overwritten, however wide the bound is in 16 bits. */
SEC_THRESHOLD double SEC_OVERWRITTEN_FRACTION = 0.25; /* without it, a faulty `accumulating_sum` in bf16 passes */

/* Roundings of 1, or of the end of its declared range if that is more, by which a float may lie outside that range. */
SEC_THRESHOLD double SEC_RANGE_ROUNDINGS = 16; /* without it, a cosine similarity fails, in tests/signatures.t */

/* Roundings of a gradient's largest element by which it may change when the upstream gradient is scaled by a power of
 * two, since values inside the kernel may then be subnormal. */
SEC_THRESHOLD double SEC_SCALING_ROUNDINGS = 4; /* without it, the correct kernels in f16 fail, in tests/zoo.t */

/* ---- NaN and Inf with no reference: checks/nonfinite.c */

/* Power of the dtype's largest number. A result above that is on its way to a true overflow. */
SEC_THRESHOLD double SEC_HUGE_EXPONENT = 0.5; /* without it, `exp` in f32 fails */

/* Fraction of a function's size by which its limits from two sides may differ, for it to be continuous. */
SEC_THRESHOLD double SEC_CONTINUOUS_GAP = 0.1; /* without it, `reciprocal` in f32 fails */

/* Fraction of the gap between the left and right slopes that may remain at an eighth of the step. At a kink all
 * does. */
SEC_THRESHOLD double SEC_SMOOTH_GAP_SHRINKS_TO = 0.25; /* without it, `unguarded_abs` in f16 fails */

/* Factor by which the mean slope may grow at an eighth of the step. It grows without limit at a vertical tangent. */
SEC_THRESHOLD double SEC_SMOOTH_SLOPE_GROWS_TO = 1.1; /* without it, `cbrt` in f64 fails */

/* Roundings of an output that are allowed in both of those, for an output that hardly moves. */
SEC_THRESHOLD double SEC_SMOOTH_ROUNDINGS = 64; /* without it, `unguarded_gentle_slope` in f32 is inconclusive */

/* ---- Perturbed runs of a reference: checks/perturbed_run.c */

/* Roundings by which each argument of the user's reference is moved. In 16 bits that is as far as storing it moves it.
 */
SEC_THRESHOLD double SEC_MOVE_ROUNDINGS[] = BY_PRECISION(1, 0.3); /* without it, `fast_sine` in f32 fails */

/* The same for a built-in reference, whose moves also stand for the scaled copies of arguments that kernels store. */
SEC_THRESHOLD double SEC_BUILT_IN_MOVE_ROUNDINGS[] =
    BY_PRECISION(1, 0.5); /* without it, `softmax_by_exp2` in f16 fails */

/* Roundings of f32 or f64 by which one operation may err. The limits for 16 bits are lower, and leave no room for
 * approximations, so there the noise itself must hold it. */
SEC_THRESHOLD double SEC_ARITHMETIC_ROUNDINGS[] =
    BY_PRECISION(1, 2.5); /* without it, a rotation fails, in tests/rounding.t */

/* Weight of the noise of sums. The limits for f32 and f64 leave room for approximations that err by several roundings,
 * which a sum that is taken term by term does not need. */
SEC_THRESHOLD double SEC_SUM_WEIGHT[] = BY_PRECISION(0.4, 1); /* without it, long sums fail, in tests/rounding.t */

/* Roundings times the square root of its length: the error of a sum that is taken term by term. */
SEC_THRESHOLD double SEC_SUM_ROUNDINGS = 1. / 6; /* without it, a long sum fails, in tests/references.t */

/* Fraction of the largest value in a case. If a rounding mode moves a result in f64 by more, that is a jump. */
SEC_THRESHOLD double SEC_LARGEST_PROBED_ERROR = 0x1p-26; /* without it, `rint` in f32 is inconclusive */

/* Multiples of the underflow threshold by which an exact zero is moved, so that either side of a kink is correct. */
SEC_THRESHOLD double SEC_ZERO_PERTURBATION = 4; /* without it, `inclusive_relu` in f64 fails */

/* Roundings by which a value such as a sigmoid is moved, since fast approximations err by about two. */
SEC_THRESHOLD double SEC_INTERMEDIATE_ROUNDINGS[] =
    BY_PRECISION(2, 0.5); /* without it, `approximate_tanh` in f32 fails */

/* Roundings of 1 that are added to a value which may be computed as a difference of numbers near 1, as tanh may. */
SEC_THRESHOLD double SEC_NEAR_ONE_ROUNDINGS = 0.5; /* without it, `gelu` in f64 fails */

/* Multiples of the underflow threshold that are added to such values, since a kernel may flush them to zero. */
SEC_THRESHOLD double SEC_FLUSHED_UNDERFLOWS = 2; /* without it, attention that flushes fails, in tests/zoo.t */

/* ---- The noise model: checks/noise_model.c, noise_score.c, noise_measurement.c and sharpness.c */

/* Multiples of the noise: the limits on a result's RMS error and on its worst element. In 16 bits the perturbed runs
 * imitate all the error there is. In f32 and f64, approximations and the order of sums add to it. */
SEC_THRESHOLD double SEC_RMS_LIMIT[] = BY_PRECISION(8, 3);     /* without it, a faulty `tanh` in f32 passes */
SEC_THRESHOLD double SEC_WORST_LIMIT[] = BY_PRECISION(40, 16); /* without it, a faulty `steep_exp` in f32 passes */

/* The limit on a result of one element on the user's own inputs, such as a loss. The worst limit is higher, as it must
 * hold for the worst of a million elements, or of a sweep's many small cases. */
SEC_THRESHOLD double SEC_SINGLE_LIMIT[] =
    BY_PRECISION(20, 7); /* without it, a wrong mean passes, in tests/rounding.t */

/* Fraction of the bound above which the noise is measured again with more care, since a few runs may underrate it. */
SEC_THRESHOLD double SEC_SUSPICIOUS_BOUND_FRACTION = 0.5; /* without it, `step_after_approximation` in f32 fails */

/* Roundings of an element that its noise includes, since the kernel must store it. Rounding to nearest gives 0.21. */
SEC_THRESHOLD double SEC_STORAGE_ROUNDINGS[] = BY_PRECISION(0.5, 0.25); /* without it, `offset_mean` in f16 fails */

/* Multiples of a row's median noise that a few noisy elements may raise the others to. More would excuse the row. */
SEC_THRESHOLD double SEC_OUTLYING_NOISE[] =
    BY_PRECISION(100, 10); /* without it, a faulty `one_huge_output` in f32 passes */

/* A quantile of a long column's noise. The rounding probe is taken to have seen the rows above it, if no others. */
SEC_THRESHOLD double SEC_SEEING_ROWS_QUANTILE = 0.85; /* without it, RoPE fails, in tests/verdicts.t */

/* Fraction of a row. If no more elements lie above that, they raise no other. In a short row, one may be half of all.
 */
SEC_THRESHOLD double SEC_FEW_OUTLIERS = 0.2; /* without it, norm_welford fails, in tests/plugins.t */

/* Multiples of the noise. An element this close to its dtype's largest number is not judged, as it may overflow. */
SEC_THRESHOLD double SEC_OVERFLOW_MARGIN = 16; /* without it, `approximately_near_overflow` in f32 fails */

/* The noise of an integer that no perturbed run changed: small enough that one wrong element fails. */
SEC_THRESHOLD double SEC_INTEGER_NOISE = 1e-3; /* without it, a faulty `argmax` in f64 is inconclusive */

/* Power of eps, times the largest input. A result that is lost in less noise than this is zero to within rounding. */
SEC_THRESHOLD double SEC_ZERO_NOISE_EXPONENT = 0.5; /* without it, a faulty `near_overflow` in f32 passes */

/* Fraction of an element of a gradient. A larger change, when a tie is broken, is a jump and no rounding. */
SEC_THRESHOLD double SEC_LEAST_JUMP = 0.1; /* without it, wrong shares of a tie pass, in tests/ties.t */

/* Roundings at an output's rounding scale (rounding_scale.h) that are allowed, with or without a reference. */
SEC_THRESHOLD double SEC_CANCELLATION_ROUNDINGS = 0.5; /* without it, `through_1e3` in f64 fails */

/* Perturbed runs: for the first measurement, then more for the confirming one, then wider ones to look for kinks. */
SEC_THRESHOLD int SEC_FIRST_RUNS = 4;       /* without it, `unordered_residual` in f32 takes more calls */
SEC_THRESHOLD int SEC_CONFIRMING_RUNS = 12; /* no test needs it, as the runs for kinks cover much the same */
SEC_THRESHOLD int SEC_KINK_RUNS = 12;       /* without it, `step_after_approximation` in f32 fails */

/* Roundings by which those wider runs move the arguments, to cross a kink that a kernel's own rounding could cross. */
SEC_THRESHOLD double SEC_KINK_SEARCH_ROUNDINGS = 4; /* without it, `step_after_approximation` in f32 fails */

/* Fraction of a wider run's error that an element's noise is at least. A smooth element stays below its measured
 * noise. */
SEC_THRESHOLD double SEC_KINK_NOISE_FRACTION = 0.125; /* without it, `step_after_approximation` in f32 fails */

/* ---- A common factor: checks/common_factor.c */

/* Roundings by which a whole tensor's factor may be off, since a kernel may round a scale such as 1/n, and its product
 * with another. Among many slices, some have both roundings at their worst. */
SEC_THRESHOLD double SEC_FACTOR_ROUNDINGS[] = BY_PRECISION(8, 0.75); /* without it, `plus_1e7` in bf16 fails */
SEC_THRESHOLD double SEC_SLICE_FACTOR_ROUNDINGS[] =
    BY_PRECISION(8, 1); /* without it, `stored_row_factors` in bf16 fails */

/* Multiples of an element's noise that may be a bias. That of an approximation or a long sum can be all bias. */
SEC_THRESHOLD double SEC_BIAS_OF_NOISE[] = BY_PRECISION(6, 0.5); /* without it, `biased_exp` in f64 fails */

/* Perturbed runs that measure how far a correct kernel's factors scatter, and the standard deviations allowed of that.
 * In f32 and f64 those leave room for approximations, as the limit on one element does. */
SEC_THRESHOLD int SEC_FACTOR_RUNS = 12;                             /* without it, `stored_exponent` in f16 fails */
SEC_THRESHOLD double SEC_FACTOR_DEVIATIONS[] = BY_PRECISION(20, 4); /* without it, `stored_exponent` in f16 fails */

/* ---- Gradients with no kernel to call: gradient/given_gradients.c */

/* Roundings of a gradient's norm, and of f32 for each step of a random walk as long as the case, that it may be off. */
SEC_THRESHOLD double SEC_GIVEN_GRADIENT_ROUNDINGS = 1; /* without it, PyTorch's gradients fail, in tests/own_ops.t */

/* ---- The reference's own backward pass: autograd.c */

/* The relative step of a central difference in f64, and the relative error up to which it confirms a gradient. */
SEC_THRESHOLD double SEC_AUTOGRAD_STEP = 0x1p-24;   /* without it, a faulty `exp` in f32 passes */
SEC_THRESHOLD double SEC_AUTOGRAD_TOLERANCE = 1e-6; /* without it, a faulty `exp` in f32 passes */

/* ---- The stencil: gradient/stencil.c */

/* The error bar of a slope is the fifth and sixth differences over these. Noise then gives a bar of about 2.4 standard
 * deviations of the slope, and a kink among the seven points puts the slope at most 1.5 bars off. */
SEC_THRESHOLD double SEC_FIFTH_DIFFERENCE_PER_BAR = 3;  /* without it, `through_1e3` in f64 fails */
SEC_THRESHOLD double SEC_SIXTH_DIFFERENCE_PER_BAR = 18; /* without it, `tanh_in_f16` in f32 fails */

/* Roundings of an output that are added to its error bar, since both differences may be zero by luck. */
SEC_THRESHOLD double SEC_OUTPUT_ROUNDINGS = 0.5; /* without it, `through_1e3` in f32 fails */

/* Roundings of an output up to which its roughness is noise, so that the output is smooth however little it moved. */
SEC_THRESHOLD double SEC_NOISE_ROUNDINGS[] = BY_PRECISION(64, 4); /* without it, `offset_mean` in f32 is inconclusive */

/* Fraction of an output's move that its roughness may be beyond that, as with a kernel that rounds coarsely inside. */
SEC_THRESHOLD double SEC_SMOOTH_ROUGHNESS = 1. / 16; /* without it, `floor` in f16 fails */

/* Roundings above which a strict stencil takes roughness as detail that the step jumps over, and not as noise. */
SEC_THRESHOLD double SEC_STRICT_NOISE_ROUNDINGS = 1024; /* without it, `fine_floor` in f32 fails */

/* Magnitude of inputs above which a test is strict, since a relative step then spans the period of a sine. */
SEC_THRESHOLD double SEC_LARGE_INPUT = 16; /* without it, `x_plus_sine` in f64 fails */

/* ---- Steps: gradient/step.c and step_search.c. A step's size is relative to the element that it moves. */

/* Factor on the fifth root of eps that gives the standard step. */
SEC_THRESHOLD double SEC_STANDARD_STEP = 0.25; /* without it, `fine_floor` in f32 is inconclusive */

/* Multiples of an element's distance from the edge of its domain. The step is relative to that distance, where it is
 * less than the element's magnitude, since a function often has a pole at the edge. */
SEC_THRESHOLD double SEC_STEP_NEAR_EDGE = 4; /* without it, `log` in f64 is resolved more coarsely */

/* Factor between one step that is tried and the next. */
SEC_THRESHOLD double SEC_STEP_RATIO = 8; /* without it, `x_plus_sine` in f32 is inconclusive */

/* Roundings of the input: the shortest step that the search tries, since a shorter one is lost in storing x. */
SEC_THRESHOLD double SEC_SHORTEST_SEARCHED_STEP = 4; /* without it, `clamp` in f64 takes more calls */

/* Roundings of the input: the shortest step that a further test takes, for the same reason. */
SEC_THRESHOLD double SEC_SHORTEST_TESTED_STEP = 16; /* without it, `exp_minus_one` in f16 takes more calls */

/* A step of this size reaches zero at the stencil's ends. Longer ones are tried only while hardly any slope shows. */
SEC_THRESHOLD double SEC_LONG_STEP = 0.3; /* without it, `plus_1e4` in f32 is inconclusive */

/* The longest step, for an input that is tiny beside what it is added to. */
SEC_THRESHOLD double SEC_LONGEST_SEARCHED_STEP = 1000; /* without it, `plus_1e7` in f32 is inconclusive */

/* Roundings of an output. A smaller error bar is clean: it shows no truncation error and no kink. */
SEC_THRESHOLD double SEC_CLEAN_ROUNDINGS = 32; /* without it, `x_plus_sine` in f32 is inconclusive */

/* Fraction of the outputs. Shorter steps are tried until so many are clean. */
SEC_THRESHOLD double SEC_ENOUGH_CLEAN = 0.9; /* without it, `biased_exp` in f64 is inconclusive */

/* Fraction of the outputs. Until so many are usable, a shorter step that is no better does not end the search. */
SEC_THRESHOLD double SEC_MOSTLY_USABLE = 0.75; /* without it, `clamp` in f64 is inconclusive */

/* Fraction of the outputs. With fewer usable, a longer step that is no better ends the search. */
SEC_THRESHOLD double SEC_STILL_USABLE = 0.9; /* without it, `scaled_floor` in bf16 is inconclusive */

/* Bits of a slope. With fewer known, hardly any slope shows. */
SEC_THRESHOLD double SEC_FEW_BITS = 4; /* without it, `plus_1e7` in f32 is inconclusive */

/* Bits of a slope. With so many known, no longer step is tried. */
SEC_THRESHOLD double SEC_ENOUGH_BITS = 24; /* without it, `normalise` in f64 is resolved more coarsely */

/* Bits of a slope. If a reference shows fewer, it may round to f32 inside, and an f32 kernel's own forward is tried. */
SEC_THRESHOLD double SEC_LEAST_REFERENCE_BITS = 16; /* without it, `tanh_in_f16` in f32 fails */

/* Quality that a longer step must gain, so that the step does not grow by chance. */
SEC_THRESHOLD double SEC_LEAST_QUALITY_GAIN = 0.01; /* without it, `softmax` in f32 is resolved more coarsely */

/* Typical magnitude of an input up to which steps of an absolute size are tried too, as exp(x) needs for a tiny x. */
SEC_THRESHOLD double SEC_SMALL_INPUT = 1. / 16; /* without it, `offset_mean` in f32 is inconclusive */

/* Fraction of the bits that a step could show. If relative steps show more, absolute ones are not needed. */
SEC_THRESHOLD double SEC_ENOUGH_OF_ATTAINABLE_BITS = 0.7; /* without it, `silu` in f16 takes more calls */

/* ---- Error bars of a direction set: gradient/direction_set.c, allowance.c and function.c */

/* Error bars by which the slopes at two steps may differ. With more, the output is rough. */
SEC_THRESHOLD double SEC_STEP_AGREEMENT_BARS = 4; /* without it, `through_1e3` in f32 fails */

/* Fraction of an output's largest bar that its pooled bar is at least, for an output that moves only now and then. */
SEC_THRESHOLD double SEC_LARGEST_BAR_WEIGHT = 0.25; /* without it, `through_1e3` in f64 fails */

/* Roundings of the largest input that a constant output is allowed, whose move may have been absorbed. */
SEC_THRESHOLD double SEC_CONSTANT_OUTPUT_ROUNDINGS = 2; /* without it, `tanh_in_f16` in f32 fails */

/* Roundings of the kernel that are added to a slope from the user's reference, since backward has only the kernel's
 * bits. In f32 they also cover approximations and long sums, about as the kernel's own differences would. */
SEC_THRESHOLD double SEC_REFERENCE_SLOPE_ROUNDINGS[] =
    BY_PRECISION(64, 0.5); /* without it, `tanh` in f16 takes more calls */

/* Fraction of a tensor's largest slope that cancellation in backward may lose, on the user's own inputs. */
SEC_THRESHOLD double SEC_MOST_CANCELLED_SLOPE = 1. / 256; /* without it, expm1 at -19 is inconclusive, in gradients.t */

/* Factor of resolution. If an allowance for cancellation in forward would cost more, forward is probed for it. */
SEC_THRESHOLD double SEC_COSTLY_CANCELLATION = 4; /* without it, exp at -20 is inconclusive, in tests/gradients.t */

/* Standard steps: the step of that probe. It must cross a stair, but show little truncation error. */
SEC_THRESHOLD double SEC_CANCELLATION_PROBE_STEP = 2; /* without it, gelu at -5.4 fails, in tests/gradients.t */

/* Roundings at an output's rounding scale. Roughness above this, in the probe, is taken as a stair. */
SEC_THRESHOLD double SEC_LOWEST_STAIR = 1. / 64; /* without it, exp at -20 is inconclusive, in tests/gradients.t */

/* Magnitude of inputs above which an output may be saturated wherever its rounding scale is measured. */
SEC_THRESHOLD double SEC_SATURATING_INPUT = 8; /* without it, lstm_sigmoid_by_tanh fails, in tests/zoo.t */

/* ---- The directional test: gradient/directional_test.c and confirm.c. A gap is an RMS, in standard deviations. */

/* The gap above which a confirming test fails. A correct kernel's is about 1 or less. */
SEC_THRESHOLD double SEC_GAP_LIMIT = 6; /* without it, a faulty `tanh_in_f16` in f16 passes */

/* The gap above which a first test is followed by a confirming one. */
SEC_THRESHOLD double SEC_SUSPICIOUS_GAP = 2; /* without it, `plus_1e4` in f32 is inconclusive */

/* The gap above which a first test on the user's inputs is confirmed along its own directions, and not fresh ones. */
SEC_THRESHOLD double SEC_CLEAR_GAP = 12; /* without it, `exp` in f32 takes more calls */

/* The gap of a first test that is too large to be dismissed by a confirming test which could not have shown it.
 * A slope of so many error bars is likewise one that was plainly seen. */
SEC_THRESHOLD double SEC_PLAINLY_WRONG_GAP = 30; /* without it, a faulty `x_plus_sine` in f32 passes */

/* Further confirming tests, each at a shorter step, that such a gap gets. */
SEC_THRESHOLD int SEC_SHORTER_CONFIRMING_STEPS = 2; /* without it, a faulty `tanh_in_f16` in f32 passes */

/* Roundings of an element of the gradient, for the few operations that compute it. */
SEC_THRESHOLD double SEC_GRADIENT_ROUNDINGS[] = BY_PRECISION(4, 1); /* without it, `mean` in f64 takes more calls */

/* Roundings of an element of x, since the moved input is rounded to its dtype. */
SEC_THRESHOLD double SEC_INPUT_ROUNDINGS = 0.5; /* without it, `fast_sine` in f16 fails */

/* Roundings of the square of the largest input, as a relative error of the gradient, for a backward pass that rebuilds
 * probabilities from a saved log-sum. */
SEC_THRESHOLD double SEC_LOG_SUM_ROUNDINGS = 0.25; /* without it, attention_flash fails, in tests/zoo.t */

/* Relative error at which that allowance is capped, so that large inputs do not excuse any error. */
SEC_THRESHOLD double SEC_LARGEST_LOG_SUM_ERROR = 2e-3; /* without it, a faulty `approximate_tanh` in f32 passes */

/* Directions along which backward's noise is measured on the user's inputs: at least, since one measurement may be
 * small by luck, and at most, while the verdict hangs on it. A sweep measures it along all. */
SEC_THRESHOLD int SEC_LEAST_NOISE_MEASUREMENTS = 2; /* without it, `x_plus_sine` in bf16 fails */
SEC_THRESHOLD int SEC_MOST_NOISE_MEASUREMENTS = 4;  /* without it, `x_plus_sine` in f32 fails */

/* Fraction of a gradient by which it may change when the upstream gradient is scaled and the result scaled back. */
SEC_THRESHOLD double SEC_MOST_NONLINEARITY = 1. / 16; /* without it, a noisy gradient passes, in tests/gradients.t */

/* ---- The passes of the gradient check: gradient/gradcheck.c */

/* Directions of the main pass. Along only one, a wrong gradient may come out right by chance. */
SEC_THRESHOLD int SEC_DIRECTIONS = 4; /* without it, a faulty `offset_mean` in f32 passes */

/* Directions of the passes that run many tests: for each output, and for each entry of the Jacobian. */
SEC_THRESHOLD int SEC_FEWER_DIRECTIONS = 2; /* without it, a faulty `normalise` in f32 passes */

/* Fraction of the outputs. If fewer had weight, the passes for kinks and ties get a turn. */
SEC_THRESHOLD double SEC_FULL_COVERAGE = 0.99; /* without it, `fast_sine` in bf16 is inconclusive */

/* Elements. A function with no more outputs than this, and more inputs, is a reduction, and gets a pass along the
 * gradient. */
SEC_THRESHOLD int SEC_FEW_OUTPUTS = 16; /* without it, a faulty `mean` in f32 passes */

/* Resolution. A reduction that the main pass has resolved this well does not need that pass. */
SEC_THRESHOLD double SEC_SHARP_REDUCTION = 1e-3; /* without it, `max` in f32 takes more calls */

/* The resolution that is sought on the user's own inputs, at which a gradient that is 1% off is sure to fail. */
SEC_THRESHOLD double SEC_SHARP_RESOLUTION = 3e-3; /* without it, a faulty `normalise` in f32 passes */

/* Relative error of a single element. If the main pass could miss that, the last elements get a pass of their own. */
SEC_THRESHOLD double SEC_ONE_ELEMENT_RESOLUTION = 0.1; /* without it, a faulty `flushing_silu` in f16 passes */

/* Elements in that pass: few enough that one of them stands out. */
SEC_THRESHOLD int SEC_LAST_ELEMENTS = 4; /* without it, a faulty `flushing_silu` in f16 passes */

/* Entries of the largest Jacobian that --thorough checks one by one. Each takes two backward passes. */
SEC_THRESHOLD int SEC_MOST_JACOBIAN_ENTRIES = 2500; /* without it, a faulty `normalise` in f32 passes */

/* ---- Gradients of zero: gradient/zero_gradient.c and gradcheck.c */

/* Standard deviations. A signal and a gap that are both smaller are noise, which suggests that there is no slope. */
SEC_THRESHOLD double SEC_NOISE_GAP = 1.5; /* without it, `noisy_constant` in f32 is inconclusive */

/* Nearby points at which a gradient must be steady to count as a slope, since noise may look steady once. */
SEC_THRESHOLD int SEC_STEADY_PROBES = 4; /* without it, `noisy_constant` in f32 is inconclusive */

/* Fraction of its size by which a steady gradient may change at each of them. */
SEC_THRESHOLD double SEC_STEADY_CHANGE = 0.25; /* without it, a faulty `plus_1e4` in bf16 passes */

/* The longest step at which an output is watched for a drift. */
SEC_THRESHOLD double SEC_LONGEST_DRIFT_STEP = 4; /* without it, a faulty `steep_tanh` in f16 passes */

/* Roundings of an output: a move of more is visible. */
SEC_THRESHOLD double SEC_VISIBLE_ROUNDINGS = 4; /* without it, `noisy_constant` in f64 is inconclusive */

/* Roundings of an output: a move of more, where half the step showed none, is a jump and not a drift. */
SEC_THRESHOLD double SEC_SUDDEN_ROUNDINGS = 256; /* without it, `floor` in f32 is inconclusive */

/* Fraction of a move by which it may change with a slightly different step, to be a drift and not noise. */
SEC_THRESHOLD double SEC_DRIFT_CHANGE = 1. / 3; /* without it, `clamp` in f16 is inconclusive */

/* ---- Budgets, in elements of all a case's inputs and outputs together. Above each, a check does less to save time.
 * Without one the check is only slower, so most have no test. */

/* Larger cases get no repeated calls, and no test of padding or of NaN propagation. */
SEC_THRESHOLD int SEC_MOST_ELEMENTS_TO_REPEAT = 1 << 18; /* without it, a faulty `fraction` in f32 passes */

/* In larger cases no output gets a turn as the only one with an upstream gradient, against a reference. */
SEC_THRESHOLD int SEC_MOST_ELEMENTS_FOR_SINGLE_OUTPUTS = 20000;

/* Larger cases get the following fewer perturbed runs, since their rows are long enough to measure the noise. */
SEC_THRESHOLD int SEC_MOST_ELEMENTS_FOR_ALL_RUNS = 1 << 16;
SEC_THRESHOLD int SEC_FIRST_RUNS_IF_LARGE = 2;
SEC_THRESHOLD int SEC_CONFIRMING_RUNS_IF_LARGE = 4;
SEC_THRESHOLD int SEC_KINK_RUNS_IF_LARGE = 4;

/* A slice with fewer elements is not tested for a common factor, which would show no sooner than its worst element. */
SEC_THRESHOLD int SEC_LEAST_SLICE_FOR_FACTOR = 16;

/* Larger cases with a built-in reference get no finite differences, since it sees as much at a tenth of the cost. */
SEC_THRESHOLD int SEC_MOST_ELEMENTS_FOR_BOTH_CHECKS = 6000;
SEC_THRESHOLD int SEC_MOST_FUSED_ELEMENTS_FOR_BOTH_CHECKS = 300;

/* Larger cases get finite differences on ordinary values only. */
SEC_THRESHOLD int SEC_MOST_ELEMENTS_FOR_STRESSED_GRADCHECK = 1 << 17;

/* Larger cases get SEC_FEWER_DIRECTIONS in the main pass of the gradient check. */
SEC_THRESHOLD int SEC_MOST_ELEMENTS_FOR_ALL_DIRECTIONS = 1 << 21;

#undef BY_PRECISION

#endif
