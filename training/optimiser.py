"""SOAP (Vyas et al., 2024): Adam, run in the eigenvectors of each matrix's gradients."""

import numpy as np

from .dice import Array

_MOMENTUM = 0.95
_MEMORY = 0.99
_REFRESH = 20  # steps between new eigenvectors


class Soap:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._steps, self._usual = 0, 0.0
        self._mean, self._square = np.zeros(shape), np.zeros(shape)
        self._moments = [np.zeros((size, size)) for size in shape]
        self._axes = [np.eye(size) for size in shape]

    def direction(self, gradient: Array) -> Array:
        size = np.linalg.norm(gradient)
        if not 0 < size < np.inf:  # single precision overflows on a rare series
            return np.zeros_like(gradient)
        # A wild batch counts little more than an ordinary one.
        self._usual = np.clip(size, self._usual / 1.02, self._usual * 1.02) if self._steps else size
        gradient = gradient / max(size, 1.5 * self._usual)
        self._steps += 1
        for moment, side in zip(self._moments, (gradient, gradient.T), strict=True):
            moment += (1 - _MEMORY) * (side @ side.T - moment)
        if self._steps % _REFRESH == 1:
            self._turn()
        left, right = self._axes
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * ((left.T @ gradient @ right) ** 2 - self._square)
        size = np.sqrt(self._square / (1 - _MEMORY**self._steps)) + 1e-12
        return left @ (left.T @ self._mean @ right / size) @ right.T

    def _turn(self) -> None:
        axes = [np.linalg.eigh(moment)[1] for moment in self._moments]
        left, right = ((old.T @ new) ** 2 for old, new in zip(self._axes, axes, strict=True))
        self._axes, self._square = axes, left.T @ self._square @ right
