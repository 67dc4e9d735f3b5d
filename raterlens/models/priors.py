"""The constants of the priors. Stan receives them as data, and the pages print them."""

from dataclasses import asdict, dataclass

from raterlens.models.families import ResponseFamily


@dataclass(frozen=True)
class Priors:
    """The priors' constants. A field that ends in `_sd` is the scale of a normal or half-normal distribution.

    A location is a mean of thresholds: over an item, over a class's items, or over all classes. The priors of gaps and
    item locations apply to their mean over the classes, from which each class departs by the `class_` fields.
    """

    gap_mean: float  # of the family's unconstrained gaps between thresholds
    gap_sd: float
    class_stretch_sd: float  # of the difference that all of a class's unconstrained gaps share
    class_width_sd: float  # of the further difference that the gaps of one category share
    class_gap_sd: float  # of the remaining difference of each gap
    share_concentration: float = 4  # Dirichlet, of the class shares
    lkj_shape: float = 1  # of the correlations between sources
    component_sd: float = 2  # half-normal, of the random effects' standard deviations
    coefficient_sd: float = 2  # of the covariates' coefficients
    class_log_leniency_sd: float = 0.5  # of the log of a class's sd of leniency, around the classes' mean
    log_loading_sd: float = 0.5
    item_location_sd: float = 2  # around the class's location
    class_location_sd: float = 1  # around the overall location
    class_item_location_sd: float = 0.3  # around the sum of the class's location and the item's
    overall_location_sd: float = 5
    population_mean_sd: float = 5  # on a calibration's scale
    source_mean_sd: float = 2  # around the mean of all sources
    selection_slope_sd: float = 0.5  # on the target effect; a wider prior admits a mirror mode near -2
    selection_sd: float = 1  # half-normal, of the standard deviation of the remainder of selection
    regression_sd: float = 1  # of the pupils' coefficients, and half-normal of their two standard deviations

    @classmethod
    def from_family(cls, family: ResponseFamily, scale: float = 1.0) -> "Priors":
        """Return the priors under `family`, with every standard deviation multiplied by `scale`."""
        gap_mean, gap_sd = family.gap_prior
        constants = asdict(cls(gap_mean, gap_sd, 0.5 * gap_sd, 0.25 * gap_sd, 0.15 * gap_sd))
        return cls(**{name: value * scale if name.endswith("_sd") else value for name, value in constants.items()})
