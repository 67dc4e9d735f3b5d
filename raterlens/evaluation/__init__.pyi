from .circumstances import list_circumstances as list_circumstances
from .data import EvaluationData as EvaluationData
from .options import MAX_EARLIER_TERM_COUNT as MAX_EARLIER_TERM_COUNT, EvaluationOptions as EvaluationOptions
from .prediction_results import (
    PREDICTION_FILE_NAME as PREDICTION_FILE_NAME,
    Baseline as Baseline,
    BaselineComparison as BaselineComparison,
    PredictionCheck as PredictionCheck,
    PredictionErrors as PredictionErrors,
    ScalePrediction as ScalePrediction,
    read_prediction_check as read_prediction_check,
)
from .scales import choose_lead_scale as choose_lead_scale, list_scales as list_scales
from .stored import (
    EVALUATION_EXPORTS as EVALUATION_EXPORTS,
    FEW_RATERS as FEW_RATERS,
    QUANTILE_PROBABILITIES as QUANTILE_PROBABILITIES,
    Evaluation as Evaluation,
    is_evaluation_directory as is_evaluation_directory,
    open_evaluation as open_evaluation,
)
from .summary import (
    CLASS_SIZE as CLASS_SIZE,
    Circumstance as Circumstance,
    CircumstanceEffect as CircumstanceEffect,
    EvaluationSummary as EvaluationSummary,
    FitSummary as FitSummary,
    Scale as Scale,
    ScaleSummary as ScaleSummary,
)
from .window import select_window_terms as select_window_terms
