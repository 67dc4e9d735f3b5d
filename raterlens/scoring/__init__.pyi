from .breakdown import Breakdown as Breakdown
from .distributions import CategoryDistribution as CategoryDistribution, compute_distributions as compute_distributions
from .labels import TERM_SEPARATOR as TERM_SEPARATOR
from .scores import compute_raw_means as compute_raw_means
from .standing import Standing as Standing
