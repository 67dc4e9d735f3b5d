"""Read access to a finished analysis: its summary, its tables and queries on its stored draws."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.errors import InputError
from raterlens.formats import read_stored_json
from raterlens.language import _
from raterlens.models.calibration import Calibration
from raterlens.models.specification import MODELS
from raterlens.reliability.dstudy import DStudy
from raterlens.research.answers import Answers, Power
from raterlens.research.tables import RESEARCH_TABLES, build_research_tables
from raterlens.results.class_tables import add_class_names, remove_class_parameters
from raterlens.results.comparison_tables import build_loo_table, build_stacking_table
from raterlens.results.summary import Summary
from raterlens.scoring.comparisons import add_standings
from raterlens.tables import encode_csv, read_table

if TYPE_CHECKING:  # these load Numba, which most readers of results do not need
    from raterlens.comparison.unit_covariates import UnitCovariates
    from raterlens.scoring.breakdown import Breakdown

STORED_DIRECTORY_NAME = ".stored"  # within the output directory of `analyze`; holds the files that Results reads
MODEL_EXPORTS = (
    *("targets.csv", "raters.csv", "unusual_pairs.csv", "pointwise_loo.csv"),
    *("courses.csv", "terms.csv", "departments.csv"),
    *("item_fit.csv", "category_frequencies.csv", "invariance.csv", "parameters.csv"),
    *("dstudy.json", "calibration.json", "draws.nc", "research.json"),
    *(f"{name}.csv" for name in RESEARCH_TABLES),
)


@dataclass(frozen=True)
class Results:
    """The stored results of an analysis in `directory`."""

    directory: Path
    ratings_path: Path | None = None  # of the analysed ratings, which results of format 1 need

    @cached_property
    def summary(self) -> Summary:
        """The contents of results.json, upgraded to the current format."""
        summary = read_stored_json(Summary, self.directory / "results.json")
        if summary.format_version == 1:
            from raterlens.results.version_1 import upgrade_summary

            return upgrade_summary(summary, self.directory, self.ratings_path)
        return summary

    @property
    def has_scores(self) -> bool:
        """Whether the analysis scores targets, which a comparison of sources does not."""
        return all(MODELS[name].kind != "sources" for name in self.summary.models)

    def load_answers(self, model: str) -> Answers | None:
        """Load the research.json of `model`, or return None if that file does not exist."""
        path = self._get_model_path(model, "research.json")
        return read_stored_json(Answers, path) if path.exists() else None

    def load_power(self) -> Power | None:
        """Load power.json, or return None if power was not requested or no fit is usable."""
        path = self.directory / "power.json"
        return read_stored_json(Power, path) if path.exists() else None

    def load_research_tables(self, model: str) -> dict[str, pd.DataFrame]:
        fit = self.summary.models[model]
        answers = None if fit.error else self.load_answers(model)
        return build_research_tables(answers, self.load_power(), fit.converged) if answers else {}

    def require_scores(self) -> None:
        if not self.has_scores:
            raise InputError(_("A comparison of sources gives no scores."))

    def targets(self, model: str) -> pd.DataFrame:
        """Return the targets' scores.

        Parameters
        ----------
        model
            The name of a fitted model.

        Returns
        -------
        pandas.DataFrame
            A row per target, as in targets.csv. Differences are on the questionnaire's scale and in its direction.

            - `target`, `name`: the id, and the name that pages and reports show.
            - `raw_mean`, and the long-run `adjusted_mean` with `adjusted_lower` and `adjusted_upper`.
            - `how_few`, `circumstances` (only with removed covariates), `who_rated` and `which_courses`, which sum to
              `adjusted_mean - raw_mean`.
            - `score`, `lower`, `upper`: the latent score, on which higher is always better.
            - `local_reliability`: one minus the share of the targets' variance that is still uncertain for this one.
            - `department`, which has most of the target's ratings, and `department_mean` of its adjusted scores.
            - `average_difference` and `department_difference`, each with `_lower` and `_upper`: the adjusted score
              less the mean of all, or less `department_mean` (NaN for a target that is alone in its department).
            - `p_above_average`, `p_above_department`: the probability of being better than those means.
            - `standing`, `department_standing`: "above" (rated better), "below" or "unclear", by whether the interval
              of the difference, rounded to two digits, excludes zero.
            - `covered_terms`: the terms of the target's ratings, earliest first.

        Raises
        ------
        InputError
            If `model` has no results, or the analysis compares sources.
        """
        self.require_scores()
        return self._read_table(self._get_model_path(model, "targets.table"))

    def find_target(self, model: str, id_or_name: str) -> str:
        """Return the id of the target whose id, or else display name, is `id_or_name`. Raise `InputError` if absent."""
        targets = self.targets(model)
        for column in ("target", "name"):
            if matches := targets.loc[targets[column] == id_or_name, "target"].tolist():
                return str(matches[0])
        message = _("Nobody in these results has the name '{name}'. Write it as it stands in the list.")
        raise InputError(message.format(name=id_or_name))

    def breakdown(self, model: str, by: "Breakdown") -> pd.DataFrame | None:
        """Return the targets' scores by course or by term.

        Parameters
        ----------
        model
            The name of a fitted model.
        by
            "course" or "term".

        Returns
        -------
        pandas.DataFrame or None
            A row per target and course or term; None if the ratings have no such column. The adjusted columns
            are NaN where the model does not distinguish a target's courses or terms. These scores keep the effects of
            the courses and terms, which the long-run score averages out.

        Raises
        ------
        InputError
            If `model` has no results.
        """
        return self.table(model, f"{by}s")

    def departments(self, model: str) -> pd.DataFrame | None:
        """Return the departments' scores.

        Parameters
        ----------
        model
            The name of a fitted model.

        Returns
        -------
        pandas.DataFrame or None
            A row per department; None if the ratings have no departments. Each target counts once, and the intervals
            are about these very targets.

        Raises
        ------
        InputError
            If `model` has no results.
        """
        return self.table(model, "departments")

    def raters(self, model: str) -> pd.DataFrame | None:
        """Return the raters' estimates.

        Parameters
        ----------
        model
            The name of a fitted model.

        Returns
        -------
        pandas.DataFrame or None
            A row per rater, as in raters.csv; None without linked raters.

            - `leniency`, `leniency_lower`, `leniency_upper`: on the latent scale, against the average rater.
            - `class`, `p_class_1`, ...: the number of the likeliest class, and the probability of each.
            - `class_name`: that class's name in English. It is empty if the model's classes are not interpreted;
              `class` and its probabilities then serve only for diagnosis.
            - `inconsistency`: the mean squared standardised residual of the rater's ratings; up to about 1 is expected.

        Raises
        ------
        InputError
            If `model` has no results.
        """
        return self.table(model, "raters")

    def unusual_pairs(self, model: str) -> pd.DataFrame | None:
        """Return the rater-target pairs that deviate most from what the rater's leniency predicts.

        Parameters
        ----------
        model
            The name of a fitted model.

        Returns
        -------
        pandas.DataFrame or None
            A row per pair; None without linked raters.

        Raises
        ------
        InputError
            If `model` has no results.
        """
        return self.table(model, "unusual_pairs")

    def table(self, model: str, name: str) -> pd.DataFrame | None:
        """Return a stored table.

        Parameters
        ----------
        model
            The name of a fitted model.
        name
            The name of the CSV file without its suffix, such as "item_fit".

        Returns
        -------
        pandas.DataFrame or None
            None if the design or the options produce no such table.

        Raises
        ------
        InputError
            If `model` has no results.
        """
        path = self._get_model_path(model, f"{name}.table")
        return self._read_table(path) if path.exists() else None

    def load_interpreted_table(self, model: str, name: str) -> pd.DataFrame | None:
        """Return `table(model, name)` for display: without class parameters, unless those are interpreted."""
        table = self.table(model, name)
        if table is None or self.summary.models[model].classes_interpreted:
            return table
        return remove_class_parameters(name, table)

    def load_pointwise_elpd(self, model: str) -> Floats:
        """Load the ELPD of each LOO unit. It exists only if the analysis ran with `loo`."""
        return read_table(self._get_model_path(model, "pointwise_loo.table"))["elpd"].to_numpy(dtype=float)

    def load_unit_covariates(self, model: str) -> "UnitCovariates":
        """Load the covariates of the LOO units, in the order of `load_pointwise_elpd`."""
        from raterlens.comparison.unit_covariates import UnitCovariates

        return read_stored_json(UnitCovariates, self._get_model_path(model, "unit_covariates.json"))

    def get_draws_path(self, model: str) -> Path:
        """Return the path of the NetCDF file for ArviZ. It can be large, so stream it rather than use `read_file`."""
        return self._get_model_path(model, "draws.nc")

    def dstudy(self, model: str) -> DStudy:
        """Load the D-study, which predicts the reliability of other designs.

        Parameters
        ----------
        model
            The name of a fitted model.

        Returns
        -------
        DStudy
            The object for `predict` and `curve`.

        Raises
        ------
        InputError
            If `model` has no results, or the analysis compares sources.
        """
        self.require_scores()
        return read_stored_json(DStudy, self._get_model_path(model, "dstudy.json"))

    def calibration(self, model: str) -> Calibration | None:
        """Load the item calibration, for `Options(calibration=)`.

        Parameters
        ----------
        model
            The name of a fitted model.

        Returns
        -------
        Calibration or None
            None unless `model` is a converged GT-IRT model whose items were estimated.

        Raises
        ------
        InputError
            If `model` has no results.
        """
        path = self._get_model_path(model, "calibration.json")
        return read_stored_json(Calibration, path) if path.exists() else None

    def probability_better_than_cut(self, model: str, cut: float) -> pd.Series:
        """Compute the posterior probability that each adjusted score is better than `cut`.

        Parameters
        ----------
        model
            The name of a fitted model.
        cut
            A value on the questionnaire's scale. Better means lower where 1 is the best answer.

        Returns
        -------
        pandas.Series
            The probabilities, indexed by target id.

        Raises
        ------
        InputError
            If `model` has no results, or the analysis compares sources.
        """
        self.require_scores()
        with np.load(self._get_model_path(model, "scores.npz")) as scores:
            is_better = (scores["adjusted"] - cut) * scores["direction"] > 0
        return pd.Series(is_better.mean(axis=0), index=self.targets(model)["target"], name="probability")

    def probability_better_than_target(self, model: str, other: str) -> pd.Series:
        """Compute the posterior probability that each latent score is better than that of `other`.

        Parameters
        ----------
        model
            The name of a fitted model.
        other
            The id or display name of a target.

        Returns
        -------
        pandas.Series
            The probabilities, indexed by target id, without `other`.

        Raises
        ------
        InputError
            If `model` has no scores, or `other` is unknown.
        """
        names, other = pd.Index(self.targets(model)["target"]), self.find_target(model, other)
        with np.load(self._get_model_path(model, "scores.npz")) as scores:
            latent: Floats = scores["latent"]
        is_better = latent > latent[:, names == other]
        return pd.Series(is_better.mean(axis=0), index=names, name="probability").drop(other)

    def list_files(self) -> list[str]:
        """Return the file names that `read_file` accepts."""
        names = ["results.json"]
        names += ["loo.csv"] * any(model.loo for model in self.summary.models.values())
        names += ["stacking.csv"] * bool(self.summary.stacking)
        names += ["power.json"] * (self.directory / "power.json").exists()
        model_files = (f"{model}/{name}" for model in self.summary.models for name in MODEL_EXPORTS)
        names += [name for name in model_files if self._get_source_path(name).exists()]
        return names + [
            f"{model}/{name}.csv" for model in self.summary.models for name in self.load_research_tables(model)
        ]

    def read_file(self, name: str) -> bytes:
        if name not in self.list_files():
            raise InputError(_("These results have no file '{name}'.").format(name=name))
        if name in ("loo.csv", "stacking.csv"):
            return encode_csv(
                build_loo_table(self.summary) if name == "loo.csv" else build_stacking_table(self.summary)
            )
        if name == "results.json":
            return self.summary.model_dump_json(indent=1).encode()
        source = self._get_source_path(name)
        if source.parent != self.directory and source.stem in RESEARCH_TABLES:
            return encode_csv(self.load_research_tables(source.parent.name)[source.stem])
        return encode_csv(self._read_table(source)) if source.suffix == ".table" else source.read_bytes()

    def export_files(self, directory: Path) -> None:
        for name in self.list_files():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".csv"):
                (directory / name).write_bytes(self.read_file(name))
            else:
                shutil.copyfile(self._get_source_path(name), directory / name)

    def _read_table(self, path: Path) -> pd.DataFrame:
        if self.summary.format_version == 1:
            from raterlens.results.version_1 import upgrade_table

            table = upgrade_table(path, self.summary, self.ratings_path)
        else:
            table = read_table(path)
        if path.stem == "raters":
            model = next(name for name in self.summary.models if self._get_model_directory(name) == path.parent)
            table = add_class_names(table, self.summary.models[model])
        return add_standings(table, self.summary.direction)

    def _get_source_path(self, name: str) -> Path:
        return self.directory / name.replace(".csv", ".table")

    def _get_model_path(self, model: str, name: str) -> Path:
        fitted = [name for name, summary in self.summary.models.items() if not summary.error]
        if model not in fitted:
            message = _("There are no results of '{model}'. There are of: {others}.")
            raise InputError(message.format(model=model, others=", ".join(fitted) or _("no model")))
        return self._get_model_directory(model) / name

    def _get_model_directory(self, model: str) -> Path:
        return self.directory / model


def open_results(out: Path | str) -> Results:
    """Open the results of an earlier call of `analyze`.

    Parameters
    ----------
    out
        The output directory of that call.

    Returns
    -------
    Results
        The results, whose files are read on demand.

    Raises
    ------
    InputError
        If `out` contains no stored results.
    """
    if not Path(out, STORED_DIRECTORY_NAME).is_dir():
        raise InputError(f"{out} holds no results of `raterlens analyze`.")
    return Results(Path(out, STORED_DIRECTORY_NAME), Path(out, STORED_DIRECTORY_NAME, "ratings.zip"))
