"""The splines on given knots, as B-splines: each is local and bounded, so fits stay accurate and cost O(n)."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import cho_solve_banded, cholesky_banded

from ..inputs import Times, whole_number
from ..jit import Floats
from .bases import place_knots

_RIDGE = 1e-14  # keeps the factorisation alive where weights all but vanish
_MARGIN = 1e-11  # a normal matrix that is closer than this to singular leaves the curve undetermined
_REFINEMENTS = 3  # these win back the digits that the normal equations and the ridge lose


class SplineSpace:
    """The splines that could be fitted to samples at `x`."""

    def __init__(self, x: Floats, knots: Times, degree: int, natural: bool) -> None:
        self.degree, self.natural = whole_number(degree, "degree"), natural
        if natural and degree != 3:
            raise ValueError(f"a natural spline is cubic: pass natural=False for degree {degree}")
        self.knots = place_knots(x, knots, natural)
        breaks = self.knots if natural else np.concatenate([[x.min()], self.knots, [x.max()]])
        if (np.diff(breaks) <= 0).any():
            raise ValueError(f"knots must lie strictly between the least and greatest x, {x.min()} and {x.max()}")
        self._origin = breaks[0]
        self._breaks = np.pad(breaks - self._origin, degree, "edge")
        if natural:
            # A spline is straight at an end if the three control points there lie on a line, which is its tangent.
            controls = np.convolve(self._breaks[1:-1], np.ones(3), "valid") / 3
            self._corners = np.pad(np.delete(controls, [1, -2]), 1, "edge")
            self._controls = self._polygon(controls)
        self.design = self._design(x - self._origin)

    def __call__(self, coef: Floats, x: Floats, nu: int) -> Floats:
        """The spline with these coefficients, or a derivative, at any x."""
        x = x - self._origin
        if not self.natural:
            return np.asarray(BSpline(self._breaks, coef, self.degree)(x, nu))
        cubic, tangent = BSpline(self._breaks, self._controls @ coef, 3), BSpline(self._corners, coef, 1)
        return np.asarray(np.where(self._inside(x), cubic(x, nu), tangent(x, nu)))

    def check_determined(self, w: Floats) -> None:
        try:
            self._factorise(w, -_MARGIN)
        except np.linalg.LinAlgError:
            raise ValueError("x has too few distinct values between some knots: use fewer, or a lower degree") from None

    def least_squares(self, y: Floats, w: Floats) -> Floats:
        factor, coef = self._factorise(w, _RIDGE), np.zeros(self.design.shape[1])
        for _ in range(_REFINEMENTS):
            coef += cho_solve_banded((factor, True), self.design.T @ (w * (y - self.design @ coef)))
        return coef

    def _factorise(self, w: Floats, shift: float) -> Floats:
        """The banded Cholesky factor of the normal matrix, with its diagonal raised by the share `shift`."""
        gram = self.design.T @ (sparse.diags_array(w) @ self.design)
        bands = np.array([np.pad(gram.diagonal(k), (0, k)) for k in range(min(self.degree + 1, gram.shape[0]))])
        bands[0] *= 1 + shift
        return np.asarray(cholesky_banded(bands, lower=True))

    def _design(self, x: Floats) -> sparse.csr_array:
        design = BSpline.design_matrix(x, self._breaks, self.degree, extrapolate=True)
        if not self.natural:
            return design
        inside = self._inside(x)[:, None]
        return (design.multiply(inside) @ self._controls + self._polygon(x).multiply(~inside)).tocsr()

    def _polygon(self, x: Floats) -> sparse.csr_array:
        return BSpline.design_matrix(x, self._corners, 1, extrapolate=True)

    def _inside(self, x: Floats) -> NDArray[np.bool_]:
        return np.asarray((x >= 0) & (x <= self._breaks[-1]))
