"""A simulated example of each kind of research question, and a check of which kinds stored results can answer."""

from typing import get_args

import numpy as np

from raterlens.analysis.model_inputs import ModelInput
from raterlens.analysis.options import Options
from raterlens.models.specification import MODELS
from raterlens.presentation.findings.question_results import has_research_question
from raterlens.research import examples, misfit_examples
from raterlens.research.questions import PowerPlan, Topic
from raterlens.results.stored_results import Results
from raterlens.results.stored_stacking import list_stacked_models

TOPICS: tuple[Topic, ...] = get_args(Topic)

DEFAULT_SOURCE_MODELS = (
    *("sources-correlated-shared", "sources-correlated-separate", "sources-independent-shared"),
    *("sources-common-separate", "sources-no-facets-separate"),
)


def build_example_input(topic: Topic) -> ModelInput:
    """Simulate the example of `topic` with a fixed seed."""
    rng = np.random.default_rng(2024)
    match topic:
        case "covariates":
            return ModelInput(examples.simulate_training_study(rng).ratings, Options(covariates=("Phase",)))
        case "pupils":
            study = examples.simulate_pupil_study(rng)
            return ModelInput(study.ratings, Options(interactions=("Support",)), study.pupils)
        case "sources":
            return ModelInput(examples.simulate_source_study(rng).ratings, Options(models=DEFAULT_SOURCE_MODELS))
        case "power":
            study = examples.simulate_pupil_study(rng, pupils=400, items=4, slope=3, noise=1)
            plan = PowerPlan(targets=(10, 20, 40), reliabilities=(0.4, 0.8), replications=10)
            return ModelInput(study.ratings, Options(power=plan), study.pupils)
        case "invariance":
            return ModelInput(misfit_examples.simulate_dif_study(rng), Options(models=("gt-gpcm",)))
        case "stacking":
            return ModelInput(
                misfit_examples.simulate_two_family_study(rng), Options(models=("mix-grm-1", "mix-gpcm-1"))
            )


def can_answer_topic(topic: Topic, results: Results) -> bool:
    """Return whether `topic` is a follow-up question that `results` can answer."""
    model = results.summary.recommended
    if model is None or not results.has_scores:
        return False
    if topic == "stacking":
        return bool((models := list_stacked_models(results)) and results.load_unit_covariates(models[0]).covariates)
    if topic == "invariance":
        return f"{model}/invariance.csv" in results.list_files()
    return topic == "power" and has_research_question(results) and MODELS[model].class_count == 1
