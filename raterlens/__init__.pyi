from .analysis import check_predictions as check_predictions, evaluate as evaluate
from .evaluation import (
    EvaluationData as EvaluationData,
    EvaluationOptions as EvaluationOptions,
    open_evaluation as open_evaluation,
)
from .presentation import write_term_documents as write_term_documents
