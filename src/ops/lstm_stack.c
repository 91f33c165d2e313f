/* Stacked LSTM layers as one op, so that a device can overlap them. It is the composition of `lstm`. */
#include "ops/real.h"

extern const secant_kernel TYPED(op_lstm);

typedef struct {
    secant_call call;
    secant_tensor in[6], din[6], out[3], dout[3];
} part;

/* A layer's share of the workspace: its y, the gradient of that, then the workspace of `lstm`. */
static size_t share(const secant_call *c) {
    return 2 * (size_t)secant_count(&c->out[0]) * sizeof(real) + TYPED(op_lstm).workspace(c);
}

static size_t workspace(const secant_call *c) { return (size_t)(c->outputs / 2) * share(c); }

static secant_tensor between(const secant_call *c, int l, int64_t place) {
    secant_tensor y = c->out[0];
    y.data = (real *)((char *)c->workspace + (size_t)l * share(c)) + place * secant_count(&y);
    return y;
}

static const secant_call *layer(const secant_call *c, int l, part *p) {
    const bool is_top = l == c->outputs / 2 - 1;
    p->in[0] = l ? between(c, l - 1, 0) : c->in[0];
    p->din[0] = l ? between(c, l - 1, 1) : c->din[0];
    p->out[0] = is_top ? c->out[0] : between(c, l, 0);
    p->dout[0] = is_top ? c->dout[0] : between(c, l, 1);
    for (int k = 1; k < 6; k++) p->in[k] = c->in[5 * l + k], p->din[k] = c->din[5 * l + k];
    for (int k = 1; k < 3; k++) p->out[k] = c->out[2 * l + k], p->dout[k] = c->dout[2 * l + k];
    p->call = (secant_call){sizeof *c, p->in,       p->out,       p->dout,
                            p->din,    .inputs = 6, .outputs = 3, .workspace = between(c, l, 2).data};
    return &p->call;
}

static int forward(const secant_call *c) {
    part p;
    for (int l = 0; l < c->outputs / 2; l++) TYPED(op_lstm).forward(layer(c, l, &p));
    return 0;
}

static int backward(const secant_call *c) {
    part p;
    for (int l = c->outputs / 2 - 1; l >= 0; l--) TYPED(op_lstm).backward(layer(c, l, &p));
    return 0;
}

#define IN(l, width)                                                                                                   \
    ", h0_" #l "[b,h], c0_" #l "[b,h], weight_ih_" #l "[4*h," #width "], weight_hh_" #l "[4*h,h], bias_" #l "[4*h]"
#define OUT(l) ", hn_" #l "[b,h], cn_" #l "[b,h]"
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are joined to string literals */
#define STACK(id, more_in, more_out)                                                                                   \
    OP(id, "x[t,b,i]" IN(0, i) IN(1, h) more_in " -> y[t,b,h]" OUT(0) OUT(1) more_out, .forward = forward,             \
       .backward = backward, .workspace = workspace, TRAITS(.fuses = "lstm", .is_recurrent = true))
/* NOLINTEND(bugprone-macro-parentheses) */

STACK(lstm_stack2, "", "");
STACK(lstm_stack3, IN(2, h), OUT(2));
STACK(lstm_stack4, IN(2, h) IN(3, h), OUT(2) OUT(3));
