/* Each span has a call of its own, since a stream reads a call only when its turn comes. */
#include "train/graph/span_launch.h"

int sec_span_launch_open(sec_span_launch *by_spans, sec_launch *launch, sec_memory *memory, sec_span_plan plan) {
    const sec_spanwise_functions *functions = launch->device->backend->spanwise(launch->kernel);
    sec_span_call common = {.call = launch->call, .has_whole_input = plan.has_whole_input};
    SEC_TRY(sec_memory_alloc(memory, functions->cache_bytes(&launch->call), &common.cache));

    sec_span_call *call = SEC_NEW(&launch->pool, sec_span_call, plan.spans);
    if (!call) return SEC_FAILED;
    for (int k = 0; k < plan.spans; k++) {
        call[k] = common;
        call[k].span = plan.span[k];
    }

    *by_spans = (sec_span_launch){.functions = functions, .launch = launch, .spans = plan.spans, .call = call};
    return 0;
}

static int enqueue(const sec_span_launch *by_spans, secant_function function, secant_call *call) {
    const sec_device *device = by_spans->launch->device;
    return device->backend->runtime->run(device->stream, function, call);
}

static int enqueue_span(const sec_span_launch *by_spans, sec_pass pass, int span) {
    const sec_spanwise_functions *functions = by_spans->functions;
    const secant_function function = pass == SEC_FORWARD_PASS ? functions->forward : functions->backward;
    return enqueue(by_spans, function, &by_spans->call[span].call);
}

static int enqueue_parameter_gradients(const sec_span_launch *by_spans) {
    return enqueue(by_spans, by_spans->functions->parameter_gradients, &by_spans->launch->call);
}

int sec_span_launch_run(const sec_span_launch *by_spans, sec_pass_piece piece) {
    if (piece.kind == SEC_ONE_SPAN) return enqueue_span(by_spans, piece.pass, piece.span);
    if (piece.kind == SEC_PARAMETER_GRADIENTS) return enqueue_parameter_gradients(by_spans);

    if (piece.pass == SEC_FORWARD_PASS) {
        for (int span = 0; span < by_spans->spans; span++) SEC_TRY(enqueue_span(by_spans, piece.pass, span));
        return 0;
    }

    for (int span = by_spans->spans - 1; span >= 0; span--) SEC_TRY(enqueue_span(by_spans, piece.pass, span));
    return enqueue_parameter_gradients(by_spans);
}

bool sec_piece_ends_pass(const sec_span_launch *by_spans, sec_pass_piece piece) {
    if (piece.kind != SEC_ONE_SPAN) return true;
    return piece.pass == SEC_FORWARD_PASS && piece.span == by_spans->spans - 1;
}
