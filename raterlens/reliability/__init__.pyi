from .cheapest import CheapestDesign as CheapestDesign, DesignGoal as DesignGoal, cheapest_design as cheapest_design
from .classical import ClassicalAnalysis as ClassicalAnalysis, classical_analysis as classical_analysis
from .dstudy import (
    MAX_FACET_COUNT as MAX_FACET_COUNT,
    DStudy as DStudy,
    DStudyPrediction as DStudyPrediction,
    Plan as Plan,
)
from .facets import HeldFacet as HeldFacet
from .limitations import find_single_level_limitations as find_single_level_limitations
