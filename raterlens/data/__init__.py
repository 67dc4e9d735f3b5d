"""Read, map and validate ratings, and describe their design."""

from raterlens.data.appending.combining import AppendResult, append_ratings, select_items
from raterlens.data.appending.recurrence import Recurrence, RecurringOfferingsError
from raterlens.data.bad_cells import format_bad_cells
from raterlens.data.importing import ratings_from_frame, read_ratings
from raterlens.data.mapping.adaptation import AdaptedMapping, adapt_mapping
from raterlens.data.mapping.ratings_mapping import ItemOptions, Mapping
from raterlens.data.problems import Choice, ImportFailed, ImportProblem, ImportQuestion
from raterlens.data.proposal.file_preview import RatingsPreview, preview
from raterlens.data.proposal.pupil_preview import PupilPreview, preview_pupils
from raterlens.data.pupils import PupilMapping, Pupils, load_pupils, read_pupils, save_pupils
from raterlens.data.ratings import MISSING, Covariate, Facet, Item, Ratings
from raterlens.data.report import ImportedRatings, ImportReport
from raterlens.data.storage import load_ratings, save_ratings

__all__ = [
    "MISSING",
    "AdaptedMapping",
    "AppendResult",
    "Choice",
    "Covariate",
    "Facet",
    "ImportFailed",
    "ImportProblem",
    "ImportQuestion",
    "ImportReport",
    "ImportedRatings",
    "Item",
    "ItemOptions",
    "Mapping",
    "PupilMapping",
    "PupilPreview",
    "Pupils",
    "Ratings",
    "RatingsPreview",
    "Recurrence",
    "RecurringOfferingsError",
    "adapt_mapping",
    "append_ratings",
    "format_bad_cells",
    "load_pupils",
    "load_ratings",
    "preview",
    "preview_pupils",
    "ratings_from_frame",
    "read_pupils",
    "read_ratings",
    "save_pupils",
    "save_ratings",
    "select_items",
]
