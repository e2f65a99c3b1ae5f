"""Adam (Kingma and Ba, 2015), with weight decay and a step that falls to 0 over the second half."""

import numpy as np

from rled.arrays import Floats


class Adam:
    """It changes the `parameters` in place."""

    def __init__(self, parameters: list[Floats], step_size: float, decay: float, n_steps: int) -> None:
        self._parameters, self._step_size, self._decay, self._n_steps = parameters, step_size, decay, n_steps
        self._means, self._squares = ([0 * part for part in parameters] for _ in range(2))
        self._step = 0

    def update(self, gradients: list[Floats]) -> None:
        self._step = step = self._step + 1
        size = self._step_size * min(1, 2 - 2 * step / self._n_steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for part, gradient, mean, square in zip(self._parameters, gradients, self._means, self._squares, strict=True):
            gradient = gradient + self._decay * part
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            part -= size * mean / (np.sqrt(square) + 1e-8)
