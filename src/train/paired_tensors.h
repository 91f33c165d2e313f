/* When two trainers, A and B, take the same step, most tensors of A's calls have a counterpart in B's, even if the two
 * shard the batch or fuse the layers differently. This records A's values, and measures B's against them. */
#ifndef SEC_TRAIN_PAIRED_TENSORS_H
#define SEC_TRAIN_PAIRED_TENSORS_H

#include "train/instrument/call_record.h"

/* One tensor of one node. */
typedef struct {
    sec_graph *graph;
    sec_node *node;
    sec_operand_role role;
    int index;
} sec_call_tensor;

/* How the tensors of a side's replicas make up the tensor that the two sides have in common. */
typedef enum {
    SEC_NOT_PAIRED, /* it holds indices, or is a parameter that is paired at its update, or has no batch rows here */
    SEC_SHARDED,    /* each replica has some batch rows of it */
    SEC_REPLICATED, /* each replica has all of it */
    SEC_PARTIAL_SUM /* each replica has one term of it, so it can be paired only once it has been summed */
} sec_distribution;

/* Returns how a tensor is distributed. */
sec_distribution sec_distribution_of(const sec_call_tensor *tensor);

/* Names a tensor alike on both sides. */
typedef struct {
    int graph;
    int node;
    int64_t first_step;
    sec_operand_role role;
    int index;
} sec_pair_key;

/* The element in which B is furthest from A. */
typedef struct {
    sec_call_tensor tensor; /* B's; its node is NULL while B has not differed at all */
    int64_t own_position;   /* in that tensor */
    int64_t position;       /* in the common tensor */
    double value;           /* B's */
    double error;
} sec_worst_element;

/* A tensor at one moment of the step. */
typedef struct {
    sec_pair_key key;
    int64_t count;
    double *values; /* A's, for the whole batch */
    double squares; /* the sum of the squares of those that are finite */

    double squared_error; /* the square of B's distance from them */
    sec_worst_element worst;
    int64_t moment;       /* orders the pairs by when B reached them; 0 until it has */
    double allowed_error; /* the sum of the bounds that audits measured for the calls that made it, on both sides */
} sec_tensor_pair;

/* The pairs of one step. It starts as {0}. */
typedef struct {
    sec_tensor_pair *pair;
    int64_t count;
    sec_pool pool; /* holds A's values */
} sec_paired_tensors;

/* Records those of A's tensors in one role of a call that can be paired. */
int sec_paired_tensors_record(sec_paired_tensors *pairs, sec_graph *graph, sec_node *node, sec_operand_role role);

/* Measures B's tensors in one role of a call against those that were recorded, and then overwrites them with those. */
int sec_paired_tensors_impose(sec_paired_tensors *pairs, sec_graph *graph, sec_node *node, sec_operand_role role);

/* Returns the pair that a tensor of either side belongs to, or NULL. */
sec_tensor_pair *sec_paired_tensors_find(const sec_paired_tensors *pairs, const sec_call_tensor *tensor);

/* Releases all pairs. More can then be recorded. */
void sec_paired_tensors_clear(sec_paired_tensors *pairs);

#endif
