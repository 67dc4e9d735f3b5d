"""Analyses and evaluations as steps that any process can run, and `analyze` and `evaluate`, which run them locally."""

from raterlens.analysis.engines import ENGINES as ENGINES
from raterlens.analysis.evaluation_workspace import (
    EvaluationWorkspace as EvaluationWorkspace,
    open_workspace as open_workspace,
)
from raterlens.analysis.fits import EvaluationPlan as EvaluationPlan, Fit as Fit, parse_options as parse_options
from raterlens.analysis.kernel_loading import (
    load_evaluation_kernels as load_evaluation_kernels,
    load_kernels as load_kernels,
)
from raterlens.analysis.local import CORE_COUNT as CORE_COUNT, analyze as analyze, evaluate as evaluate
from raterlens.analysis.memory import (
    estimate_disk_bytes as estimate_disk_bytes,
    estimate_peak_bytes as estimate_peak_bytes,
)
from raterlens.analysis.model_inputs import ModelInput as ModelInput
from raterlens.analysis.options import Options as Options
from raterlens.analysis.prediction_check import (
    PREDICTION_STEP as PREDICTION_STEP,
    check_predictions as check_predictions,
)
from raterlens.analysis.preliminary import open_preliminary_results as open_preliminary_results
from raterlens.analysis.progress import (
    Progress as Progress,
    compute_progress as compute_progress,
    estimate_remaining_seconds as estimate_remaining_seconds,
    get_step_stage as get_step_stage,
)
from raterlens.analysis.running import run_step as run_step
from raterlens.analysis.scheduler import REPORT_STEP as REPORT_STEP, list_next_steps as list_next_steps
from raterlens.analysis.topics import (
    DEFAULT_SOURCE_MODELS as DEFAULT_SOURCE_MODELS,
    TOPICS as TOPICS,
    build_example_input as build_example_input,
    can_answer_topic as can_answer_topic,
)
from raterlens.analysis.workspace import Workspace as Workspace
from raterlens.inference.engine import Outcome as Outcome, Step as Step
from raterlens.results.stored_results import Results as Results, open_results as open_results
