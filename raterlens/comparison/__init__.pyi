from .hierarchical_stacking import (
    HierarchicalStacking as HierarchicalStacking,
    build_weights_table as build_weights_table,
)
from .stacking_model import STACKING_PROGRAM as STACKING_PROGRAM
