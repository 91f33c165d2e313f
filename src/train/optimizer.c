#include "train/optimizer.h"

static const struct {
    const char *op;
    int moments;
    const char *moment_name[2];
} rules[] = {
    [SEC_SGD] = {"sgd", 0, {0}}, [SEC_MOMENTUM] = {"momentum", 1, {"velocity"}}, [SEC_ADAM] = {"adam", 2, {"m", "v"}}};

int sec_optimizer_open(sec_optimizer *optimizer, sec_device *device, const sec_config *config, int64_t size) {
    *optimizer = (sec_optimizer){.graph = {.dtype = config->dtype, .memory.device = device},
                                 .moments = rules[config->optimizer].moments,
                                 .moment_name = rules[config->optimizer].moment_name};
    sec_graph *graph = &optimizer->graph;
    SEC_TRY(sec_graph_port(graph, size, &optimizer->weights));
    SEC_TRY(sec_graph_port(graph, 1, &optimizer->norm));
    for (int k = 0; k < optimizer->moments; k++) SEC_TRY(sec_graph_alloc(graph, size, 0, &optimizer->moment[k]));
    const sec_port weights = {optimizer->weights.value, NULL}, grad = {optimizer->weights.grad, NULL};
    const sec_port first = {optimizer->moment[0], NULL}, second = {optimizer->moment[1], NULL};
    SEC_TRY(sec_graph_add(graph, "clip", "clip", &size, &grad, (sec_port[]){grad, optimizer->norm}));
    sec_launch_set(&graph->last->launch, "limit", config->clip);
    SEC_TRY(sec_graph_add(graph, "update", rules[config->optimizer].op, &size,
                          (sec_port[]){weights, grad, first, second}, (sec_port[]){weights, first, second}));
    sec_launch_set(&graph->last->launch, "lr", config->lr);
    return 0;
}

void sec_optimizer_close(sec_optimizer *optimizer) { sec_graph_close(&optimizer->graph); }

int sec_optimizer_clip(sec_optimizer *optimizer, double *norm) {
    SEC_TRY(sec_graph_run(&optimizer->graph, optimizer->graph.first, false));
    return sec_graph_get(&optimizer->graph, norm, optimizer->norm.value, 1);
}

int sec_optimizer_update(sec_optimizer *optimizer, int64_t step) {
    sec_launch_set(&optimizer->graph.last->launch, "step", (double)step);
    return sec_graph_run(&optimizer->graph, optimizer->graph.last, false);
}
