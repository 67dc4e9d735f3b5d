"""Convert the form that starts an analysis to analysis options."""

from fastapi import UploadFile
from pydantic import Field

from raterlens.analysis import Options
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models import Calibration
from raterlens_backend.analyses.fits import FittedModel
from raterlens_backend.analyses.lifecycle import open_finished_workspace
from raterlens_backend.datasets.management import Scale
from raterlens_backend.storage.store import Store

MAX_CALIBRATION_BYTES = 2**20  # several times the size for the longest questionnaire


class StartForm(Options):
    saved_calibration: str = Field("", pattern=r"^(\w+/[\w-]+)?$")  # "<analysis id>/<model>"
    calibration_file: UploadFile | None = None

    def build_options(self, store: Store, scale: Scale) -> Options:
        fields = {name: getattr(self, name) for name in Options.model_fields}
        if set(self.terms or ()) == set(scale.terms):
            fields["terms"] = None  # the form always sends this field, even for models with a fixed set of effects
        if calibration := self._load_calibration(store):
            fields |= {"calibration": calibration, "models": [calibration.model]}
        return Options.model_validate(fields)

    def _load_calibration(self, store: Store) -> Calibration | None:
        # Browsers send a file without a name if none was selected.
        if self.calibration_file and self.calibration_file.filename:
            if self.saved_calibration:
                raise InputError(_("Choose either an earlier calibration or a file, not both."))
            return Calibration.parse(self.calibration_file.file.read(MAX_CALIBRATION_BYTES))
        if self.saved_calibration:
            analysis_id, model = self.saved_calibration.split("/")
            return FittedModel(open_finished_workspace(store, analysis_id), model).get_calibration()
        return None
