"""The normal populations of several abilities, as parameters of a calibration.

Each cohort has its own means and SDs. The correlations within a cohort are the same for all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from owencat.calibration.cohorts import PRIOR_PRECISIONS
from owencat.calibration.marginal import FIXED
from owencat.common.arrays import Floats, Integers


class Normals(NamedTuple):
    """The cohorts' distributions at some parameters."""

    means: Floats
    """Cohorts × abilities, as is `sds`."""
    sds: Floats
    correlations: Floats
    inverse: Floats
    """Of the correlations."""

    @property
    def covariances(self) -> Floats:
        """Cohorts × abilities × abilities."""
        return self.sds[:, :, None] * self.correlations * self.sds[:, None]


@dataclass(frozen=True, eq=False)
class Populations:
    """Where the populations' parameters lie among the free ones. A FIXED one is 0."""

    sizes: Floats
    mean_slots: Integers
    """Cohorts × abilities, as is `log_sd_slots`."""
    log_sd_slots: Integers
    correlation_slots: Integers
    """Abilities × abilities. It is symmetric, and FIXED on the diagonal."""

    def normals(self, free: Floats) -> Normals:
        """It raises LinAlgError if the correlations are impossible."""
        padded = np.append(free, 0.0)
        correlations = padded[self.correlation_slots] + np.eye(len(self.correlation_slots))
        root = np.linalg.inv(np.linalg.cholesky(correlations))
        sds = np.exp(padded[self.log_sd_slots])
        return Normals(padded[self.mean_slots], sds, correlations, root.T @ root)

    def scores(
        self, at: Normals, cohorts: Integers, count: Floats, first: Floats, second: Floats
    ) -> tuple[Integers, Floats]:
        """The slots, and the gradient in them, for each of some people or sums of people.

        Args:
            count, first, second: the sums of 1, of θ − μ and of its outer product.
        """
        sds, inverse = at.sds[cohorts], at.inverse
        whitened = inverse @ (second / sds[:, :, None] / sds[:, None])
        upper = np.triu_indices(len(inverse), 1)
        by_pair = (whitened @ inverse - count[:, None, None] * inverse)[:, *upper]
        by_log_sd = whitened.diagonal(axis1=1, axis2=2) - count[:, None]
        pairs = np.broadcast_to(self.correlation_slots[upper], by_pair.shape)
        slots = np.hstack([self.mean_slots[cohorts], self.log_sd_slots[cohorts], pairs])
        return slots, np.hstack([first / sds @ inverse / sds, by_log_sd, by_pair])

    def add_priors(self, at: Normals, free: Floats, gradient: Floats, curvature: Floats) -> float:
        """Add weak priors to padded arrays, and return their logarithm.

        That of the correlations is their determinant. Without it, the best estimate for many
        short scales is often a matrix that no population can have.
        """
        logged, padded = float(np.linalg.slogdet(at.correlations)[1]) / 2, np.append(free, 0.0)
        gradient[self.correlation_slots] += at.inverse
        diagonal = at.inverse.diagonal()
        curvature[self.correlation_slots] += at.inverse**2 + np.outer(diagonal, diagonal)
        for slots, precision in zip(
            (self.mean_slots, self.log_sd_slots), PRIOR_PRECISIONS, strict=False
        ):
            logged -= float((padded[slots] ** 2).sum()) * precision / 2
            gradient[slots] -= padded[slots] * precision
            curvature[slots] += precision
        return logged

    def em_step(self, at: Normals, gradient: Floats, shifts: Floats, stretches: Floats) -> Floats:
        """What EM would do if every mean and SD were free, and it then put the scales back.

        This is parameter expansion (Liu, Rubin and Wu 1998). Every array is padded for FIXED.

        Args:
            shifts, stretches: for each ability, the change in the parameters that comes to the same
                as raising everyone's mean by one SD, or everyone's ln SD by 1.
        """
        r, people = at.correlations, self.sizes.sum() + 1
        step = r @ (shifts @ gradient) / people @ shifts
        by_pair = gradient[self.correlation_slots]
        by_variance = stretches @ gradient - (by_pair * r).sum(axis=1)
        change = r @ (by_pair + np.diag(by_variance)) @ r / people
        stretch = change.diagonal() / 2
        step += stretch @ stretches
        step[self.correlation_slots] = change - r * np.add.outer(stretch, stretch)
        for cohort, size in list(enumerate(self.sizes + 1))[1:]:
            means, log_sds = self.mean_slots[cohort], self.log_sd_slots[cohort]
            step[means] += at.covariances[cohort] @ gradient[means] / size
            information = size * (np.eye(len(r)) + r * at.inverse)
            step[log_sds] += np.linalg.solve(information, gradient[log_sds])
        step[FIXED] = 0
        return np.asarray(step)
