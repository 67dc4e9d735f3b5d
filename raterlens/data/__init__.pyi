from .appending.combining import (
    AppendResult as AppendResult,
    Scales as Scales,
    append_ratings as append_ratings,
    merge_scales as merge_scales,
    select_items as select_items,
)
from .appending.provenance import (
    attach_provenance as attach_provenance,
    remove_import as remove_import,
    remove_ratings as remove_ratings,
    strip_provenance as strip_provenance,
)
from .appending.recurrence import (
    Recurrence as Recurrence,
    RecurringAnswer as RecurringAnswer,
    RecurringOfferingsError as RecurringOfferingsError,
)
from .bad_cells import format_bad_cells as format_bad_cells
from .cells import (
    normalize_answer as normalize_answer,
    normalize_name as normalize_name,
    normalize_text as normalize_text,
)
from .covariates.background import find_identifying_covariates as find_identifying_covariates
from .design import (
    Design as Design,
    check_design as check_design,
    derive_design as derive_design,
    has_common_items as has_common_items,
)
from .effects import compute_joint_codes as compute_joint_codes, get_design_facets as get_design_facets
from .identifiers import NOT_GIVEN as NOT_GIVEN, build_sorted_facet as build_sorted_facet
from .identity.namesakes import format_namesake_label as format_namesake_label
from .identity.person_names import PersonName as PersonName
from .importing import ratings_from_frame as ratings_from_frame, read_ratings as read_ratings
from .layout.group_resolution import rename_columns as rename_columns
from .layout.rater_columns import has_rater_markers as has_rater_markers
from .lexicon.numbering import get_stems as get_stems, has_target_markers as has_target_markers
from .lexicon.question_texts import get_question_text as get_question_text, is_bare_code as is_bare_code
from .lexicon.role_names import normalize_words as normalize_words
from .limits import (
    MAX_COLUMNS as MAX_COLUMNS,
    MAX_COMMENT_LENGTH as MAX_COMMENT_LENGTH,
    MAX_FILE_MEGABYTES as MAX_FILE_MEGABYTES,
    MEGABYTE as MEGABYTE,
)
from .mapping.identity_mapping import IDENTITY_FIELDS as IDENTITY_FIELDS
from .mapping.question_mapping import (
    SCORED_KINDS as SCORED_KINDS,
    QuestionKind as QuestionKind,
    QuestionOptions as QuestionOptions,
    QuestionSubject as QuestionSubject,
)
from .mapping.ratings_mapping import ItemOptions as ItemOptions, Mapping as Mapping, Separator as Separator
from .notes import ALL_LANGUAGES_CONTEXT as ALL_LANGUAGES_CONTEXT, Note as Note
from .problems import (
    Choice as Choice,
    ImportFailed as ImportFailed,
    ImportProblem as ImportProblem,
    ImportQuestion as ImportQuestion,
    build_import_error as build_import_error,
    format_list as format_list,
    insert_option as insert_option,
    quote_text as quote_text,
    translate_role as translate_role,
)
from .proposal.adaptation import AdaptedMapping as AdaptedMapping, adapt_mapping as adapt_mapping
from .proposal.column_profiles import ColumnProfile as ColumnProfile
from .proposal.file_preview import RatingsPreview as RatingsPreview, preview as preview
from .proposal.pupil_preview import PupilPreview as PupilPreview, preview_pupils as preview_pupils
from .proposal.scale_proposal import propose_scales as propose_scales
from .pupils import (
    ImportedPupils as ImportedPupils,
    PupilMapping as PupilMapping,
    PupilReport as PupilReport,
    Pupils as Pupils,
    load_pupils as load_pupils,
    read_pupils as read_pupils,
    save_pupils as save_pupils,
)
from .rater_threshold import DEFAULT_MIN_RATERS as DEFAULT_MIN_RATERS, RaterThreshold as RaterThreshold
from .ratings import (
    MISSING as MISSING,
    ROLES as ROLES,
    Covariate as Covariate,
    Facet as Facet,
    ImportOrigin as ImportOrigin,
    Item as Item,
    Ratings as Ratings,
    disambiguate_names as disambiguate_names,
)
from .readers.files import open_file as open_file
from .report import (
    CovariateSummary as CovariateSummary,
    ImportedRatings as ImportedRatings,
    ImportReport as ImportReport,
)
from .sheets.comments import Comment as Comment
from .sheets.distributions import (
    NumberSummary as NumberSummary,
    QuestionDistribution as QuestionDistribution,
    compute_question_distributions as compute_question_distributions,
)
from .sheets.offerings import (
    OfferingDetails as OfferingDetails,
    Offerings as Offerings,
    RatedOffering as RatedOffering,
    find_offerings as find_offerings,
)
from .sheets.relabelling import (
    relabel_targets as relabel_targets,
    relabel_terms as relabel_terms,
    reorder_terms as reorder_terms,
)
from .source_ids import qualify_rater_ids as qualify_rater_ids
from .storage import load_ratings as load_ratings, save_ratings as save_ratings
from .table import combine_codes as combine_codes, find_first_rows as find_first_rows
from .terms.term_order import (
    get_natural_sort_key as get_natural_sort_key,
    is_earlier as is_earlier,
    is_same_term as is_same_term,
    sort_terms as sort_terms,
)
