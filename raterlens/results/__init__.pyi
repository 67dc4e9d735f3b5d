from .item_curves import ItemCurves as ItemCurves, compute_item_curves as compute_item_curves
from .stored_results import Results as Results, open_results as open_results
from .stored_stacking import (
    list_stacked_models as list_stacked_models,
    select_stacking_covariates as select_stacking_covariates,
)
from .summary import Summary as Summary
