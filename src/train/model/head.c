#include "train/model/head.h"

int sec_head_add(sec_head *head, sec_graph *graph, const sec_head_plan *plan) {
    const sec_data_form *form = &plan->model->form;
    const int64_t rows = plan->rows;

    const int64_t linear_dims[] = {rows, plan->model->hidden, form->classes};
    const sec_port linear_in[] = {plan->y, plan->weight, plan->bias};
    SEC_TRY(sec_graph_add(graph, plan->is_local ? "dni" : "head", "linear", linear_dims, linear_in, &head->logits));

    const secant_dtype target_dtype = form->is_binary ? graph->dtype : SECANT_I32;
    SEC_TRY(sec_upload_open(&head->targets, graph, rows * sec_target_width(form), target_dtype));
    SEC_TRY(sec_upload_open(&head->mask, graph, rows, graph->dtype));
    SEC_TRY(sec_upload_open(&head->loss_weights, graph, rows, graph->dtype));
    SEC_TRY(sec_graph_alloc(graph, rows, &head->loss.value));

    /* The total is a weighted sum of the rows' losses, so the weights are their upstream gradient. */
    head->loss.grad = head->loss_weights.port.value;

    const char *op = form->is_binary ? "sigmoid_cross_entropy" : "cross_entropy";
    const int64_t loss_dims[] = {rows, form->classes};
    const sec_port loss_in[] = {head->logits, head->targets.port, head->mask.port};
    return sec_graph_add(graph, plan->is_local ? "dni" : "loss", op, loss_dims, loss_in, &head->loss);
}
