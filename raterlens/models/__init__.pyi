from .calibration import Calibration as Calibration
from .simulation import (
    EXAMPLE_MODELS as EXAMPLE_MODELS,
    build_numbered_facet as build_numbered_facet,
    example_ratings as example_ratings,
)
from .specification import MODELS as MODELS, SOURCE_MODELS as SOURCE_MODELS
