"""Ratings arranged as the models read them: sorted by rater, with the random effects that the design supports."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.effects import Effect
from raterlens.data.ratings import Ratings
from raterlens.models.parameters import Parameters
from raterlens.models.selection import build_selection_weights

DRAW_CHUNK_SIZE = 64  # bounds the memory of (rater, draw) arrays


@dataclass(frozen=True)
class RatingLayout:
    """The answers and index arrays of one model's likelihood.

    A rating's *position* is the sum of its random effects and covariate effects, without residual and leniency.
    Leniency is separate because it is integrated out of the marginal likelihood. The exception is GT-IRT with few
    raters, where the rater is one of the position's effects.

    With *selection*, the prior mean of a rater's leniency depends on the targets that they rated; see
    `compute_leniency_means`.
    """

    answers: Ints  # (rating, item)
    threshold_counts: Ints  # thresholds per item
    rater: Ints  # ascending; without leniency, one per rating
    has_rater: bool
    effect_names: tuple[str, ...]
    # Index of each effect's first level in `Parameters.effects`, then the total. The coefficients precede the levels.
    effect_start: Ints
    level: Ints  # (effect, rating), an index into `Parameters.effects`; its length if the effect is another source's
    row: Ints  # each rating's row in the Ratings
    covariates: Floats  # (rating, coefficient)
    source_start: Ints  # index of the first rating of each separately modelled source, then the rating count
    effect_source: Ints  # each effect's source
    selection_weights: sparse.csr_array  # (rater, target); it has no columns without selection
    selection_centre: Floats  # (target,): each target's share of all weights; subsets of the ratings inherit it

    @classmethod
    def from_ratings(
        cls, ratings: Ratings, effects: list[Effect], covariates: Floats, has_rater: bool, has_selection: bool = False
    ) -> "RatingLayout":
        """Build the layout of `ratings` with the random `effects` and `covariates` of shape (rating, coefficient).

        With `has_rater`, ratings are sorted by rater, and the rater effect is leniency and not part of the position.
        `has_selection` requires `has_rater`.
        """
        by_name = {effect.name: effect for effect in effects}
        rater = by_name.pop("rater").codes if has_rater else np.arange(ratings.size)
        row = np.argsort(rater, kind="stable")
        effect_start = np.cumsum([covariates.shape[1], *(effect.size for effect in by_name.values())])
        weights = sparse.csr_array((int(rater.max()) + 1, 0))
        if has_selection:
            weights = build_selection_weights(rater, by_name["target"].codes)
        return cls(
            answers=np.ascontiguousarray(ratings.answers[row], dtype=np.int8),
            threshold_counts=np.array([len(item.scores) - 1 for item in ratings.items]),
            rater=rater[row],
            has_rater=has_rater,
            effect_names=tuple(by_name),
            effect_start=effect_start,
            level=np.stack([effect.codes[row] for effect in by_name.values()]) + effect_start[:-1, None],
            row=row,
            covariates=covariates[row],
            source_start=np.array([0, ratings.size]),
            effect_source=np.zeros(len(by_name), dtype=np.int64),
            selection_weights=weights,
            selection_centre=weights.sum(axis=0) / weights.sum(),
        )

    @property
    def size(self) -> int:
        return len(self.answers)

    @property
    def item_count(self) -> int:
        return len(self.threshold_counts)

    @property
    def source_count(self) -> int:
        return len(self.source_start) - 1

    @property
    def item_source(self) -> Ints:
        return np.arange(self.item_count) * self.source_count // self.item_count

    @property
    def target_effect_indices(self) -> Ints:
        """The index of each source's target effect."""
        return np.flatnonzero(np.array(self.effect_names) == "target")

    @property
    def coefficients(self) -> slice:
        """The slice of `Parameters.effects` that holds the covariates' coefficients."""
        return slice(0, self.effect_start[0])

    @property
    def rater_count(self) -> int:
        return int(self.rater[-1]) + 1

    @property
    def has_residual(self) -> bool:
        """Whether ratings have a residual effect. With one item, it is confounded with the item's error."""
        return self.item_count > self.source_count

    @property
    def has_selection(self) -> bool:
        return bool(self.selection_weights.shape[1])

    @property
    def leniency_count(self) -> int:
        """The number of random effects that make up leniency: one per rater, and with selection one per target."""
        return int(self.rater_count * self.has_rater + self.selection_weights.shape[1])

    @property
    def residual_count(self) -> int:
        return self.size * self.has_residual

    @property
    def factors(self) -> list[int]:
        """The indices of the factors that the model has, among position, rater and residual."""
        return [index for index, is_present in enumerate((True, self.has_rater, self.has_residual)) if is_present]

    @cached_property
    def rater_start(self) -> Ints:
        return np.searchsorted(self.rater, np.arange(self.rater_count + 1))

    @cached_property
    def is_threshold(self) -> Flags:
        """The mask of the cells in use in an (item, threshold) array."""
        return np.arange(self.threshold_counts.max()) < self.threshold_counts[:, None]

    @cached_property
    def category_counts(self) -> Floats:
        """The number of answers, shape (item, category)."""
        width = self.threshold_counts.max() + 1
        return np.stack([np.bincount(item[item >= 0], minlength=width) for item in self.answers.T]).astype(float)

    @cached_property
    def threshold_information(self) -> Floats:
        """Approximate precision of each (item, threshold), which the rarer of its adjacent categories limits."""
        counts = self.category_counts + 0.5
        return np.asarray(self.is_threshold / (1 / counts[:, :-1] + 1 / counts[:, 1:]))

    @property
    def anchors(self) -> Ints:
        """The index of each item's threshold with the highest precision."""
        return np.asarray(self.threshold_information.argmax(axis=1))

    def get_level_slice(self, effect: str | int) -> slice:
        """Return the slice of `Parameters.effects` that holds the levels of `effect`, a name or an index."""
        index = self.effect_names.index(effect) if isinstance(effect, str) else effect
        return slice(self.effect_start[index], self.effect_start[index + 1])

    def compute_positions(self, effects: Floats) -> Floats:
        """Return each rating's position from `effects` by level. Input and output may have a trailing axis of draws."""
        padded = np.concatenate([effects, np.zeros_like(effects[:1])])
        level_sums = sum(padded[levels] for levels in self.level)
        return np.asarray(level_sums + self.covariates @ effects[self.coefficients])

    def compute_leniency_means(self, selection: Floats) -> Floats:
        """Return each rater's prior mean of leniency from `selection` by target; 0 in a layout without selection.

        Input and output may have a trailing axis of draws. The means sum to 0 over the raters of the full layout.
        """
        return np.asarray(self.selection_weights @ (selection - self.selection_centre @ selection))

    def compute_selection_variance(self, selection: Floats) -> Floats:
        """Return the variance of the raters' prior means of leniency, from `selection` of shape (draw, target)."""
        if not self.has_selection:
            return np.zeros(len(selection))
        chunks = np.split(selection, range(DRAW_CHUNK_SIZE, len(selection), DRAW_CHUNK_SIZE))
        return np.concatenate([self.compute_leniency_means(chunk.T).var(axis=0) for chunk in chunks])

    def compute_weighted_easiness(self, draws: Parameters) -> Floats:
        """Return minus each class's mean threshold, weighted by `threshold_information`, shape (draw, class).

        In `Parameters.easiness`, the thresholds of rare categories add noise and can reverse the classes' order.
        """
        weights = self.threshold_information[self.is_threshold]
        return np.asarray(-np.average(draws.thresholds[..., self.is_threshold], axis=-1, weights=weights))

    def compute_class_offsets(self, draws: Parameters) -> Floats:
        """Return each class's weighted easiness relative to that of the average rater, shape (draw, class)."""
        easiness = self.compute_weighted_easiness(draws)
        return np.asarray(easiness - np.vecdot(draws.shares, easiness)[..., None])

    def sum_by_rater(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.rater_start[:-1], axis=0)

    def select_ratings(self, ratings: Ints) -> "RatingLayout":
        """Return the subset at the ascending indices `ratings`, with raters renumbered and all levels retained."""
        raters, rater = np.unique(self.rater[ratings], return_inverse=True)
        return replace(
            self,
            answers=self.answers[ratings],
            rater=rater,
            level=self.level[:, ratings],
            row=self.row[ratings],
            covariates=self.covariates[ratings],
            source_start=np.searchsorted(ratings, self.source_start),
            selection_weights=self.selection_weights[raters],
        )
