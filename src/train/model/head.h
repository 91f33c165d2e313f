/* A head is a linear map from a layer's output to the classes, and the task's loss. The top layer has the model's. With
 * --dni local each layer below has one of its own, whose gradient is that layer's synthetic gradient. */
#ifndef SEC_TRAIN_MODEL_HEAD_H
#define SEC_TRAIN_MODEL_HEAD_H

#include "train/graph/transfer.h"
#include "train/model/model.h"

/* It is all zero where there is none. */
typedef struct {
    sec_upload targets;      /* [rows] classes, or [rows, classes] bits */
    sec_upload mask;         /* [rows] */
    sec_upload loss_weights; /* [rows]: the upstream gradient of the loss */
    sec_port logits;         /* [rows, classes] */
    sec_port loss;           /* [rows] */
} sec_head;

typedef struct {
    const sec_model *model;
    bool is_local;
    int64_t rows;
    sec_port y; /* [rows, hidden] */
    sec_port weight;
    sec_port bias;
} sec_head_plan;

/* Appends a head's nodes to a graph. */
int sec_head_add(sec_head *head, sec_graph *graph, const sec_head_plan *plan);

#endif
