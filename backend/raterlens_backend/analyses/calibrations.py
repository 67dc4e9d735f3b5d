"""Find calibrations from earlier analyses."""

from datetime import datetime

from pydantic import BaseModel, ValidationError
from sqlalchemy import select

from raterlens.analysis import Workspace
from raterlens.models import MODELS, Calibration
from raterlens_backend.datasets.management import Scale
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Analysis, Dataset


class SavedCalibration(BaseModel):
    analysis_id: str
    dataset_name: str
    created_at: datetime
    calibration: Calibration  # in the form that an analysis's options accept


def list_saved_calibrations(store: Store, scale: Scale) -> list[SavedCalibration]:
    """Return the calibrations of finished analyses that cover every item of `scale`, newest first."""
    finished = select(Analysis, Dataset.name).join(Dataset).where(Analysis.state == "finished")
    with store.transaction() as session:
        rows = session.execute(finished.order_by(Analysis.created_at.desc())).all()
    return [
        SavedCalibration(
            analysis_id=analysis.id, dataset_name=name, created_at=analysis.created_at, calibration=calibration
        )
        for analysis, name in rows
        for calibration in _load_calibrations(store, analysis)
        if set(scale.items) <= {item.name for item in calibration.items}
    ]


def _load_calibrations(store: Store, analysis: Analysis) -> list[Calibration]:
    if all(MODELS[name].kind != "gt" for name in analysis.options["models"]):
        return []
    results = Workspace(store.directory.get_analysis_path(analysis)).open_results()
    try:
        converged = [name for name, model in results.summary.models.items() if model.converged]
        return [calibration for name in converged if (calibration := results.calibration(name))]
    except (FileNotFoundError, ValidationError):  # a deleted or unreadable analysis must not fail the whole list
        return []
