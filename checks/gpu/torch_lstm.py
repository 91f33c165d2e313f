"""usage: torch_lstm.py DEVICE STEPS BATCH HIDDEN f32|tf32

Prints the median milliseconds of the forward pass of torch.nn.LSTM with 4 layers, of its backward pass, and of both.
"""

from __future__ import annotations

import statistics
import sys
import time

INCONCLUSIVE = 3

try:
    import torch
except ImportError:
    sys.exit(INCONCLUSIVE)

LAYERS = 4
WARM_UPS = 3
ROUNDS = 10


def milliseconds_once_idle(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return 1000 * time.perf_counter()


def time_passes(lstm: torch.nn.LSTM, x: torch.Tensor, device: str) -> tuple[float, float]:
    upstream = torch.randn_like(x)
    start = milliseconds_once_idle(device)
    y, _ = lstm(x)

    middle = milliseconds_once_idle(device)
    torch.autograd.grad(y, [x, *lstm.parameters()], upstream)
    return middle - start, milliseconds_once_idle(device) - middle


def main() -> None:
    device, *sizes, precision = sys.argv[1:]
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(INCONCLUSIVE)
    torch.backends.cudnn.allow_tf32 = precision == "tf32"

    steps, batch, hidden = map(int, sizes)
    lstm = torch.nn.LSTM(hidden, hidden, LAYERS, device=device)
    x = torch.randn(steps, batch, hidden, device=device, requires_grad=True)

    rounds = [time_passes(lstm, x, device) for _ in range(WARM_UPS + ROUNDS)][WARM_UPS:]
    forward, backward = map(statistics.median, zip(*rounds, strict=True))
    print(forward, backward, forward + backward)


main()
