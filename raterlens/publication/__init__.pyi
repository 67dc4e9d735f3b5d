from .contents import (
    Bounds as Bounds,
    GroupReport as GroupReport,
    Interval as Interval,
    ReleaseMetadata as ReleaseMetadata,
    ReleaseRecord as ReleaseRecord,
    Score as Score,
    TargetReport as TargetReport,
    Withheld as Withheld,
)
from .eligibility import find_release_blocker as find_release_blocker
from .gate.cells import OVERALL as OVERALL, FigureKey as FigureKey
from .gate.disclosure import Disclosure as Disclosure, EarlierRelease as EarlierRelease
from .gate.release_gate import Gate as Gate
from .reading import open_release as open_release, parse_disclosure as parse_disclosure
from .redaction import redact_release_file as redact_release_file
from .release_file import (
    ReleaseFile as ReleaseFile,
    ReleaseSource as ReleaseSource,
    build_release_file as build_release_file,
)
from .release_preview import (
    ReleasePreview as ReleasePreview,
    WithheldFigure as WithheldFigure,
    build_release_preview as build_release_preview,
)
from .term_reports.reader_groups import (
    GroupFigure as GroupFigure,
    find_revealing_groups as find_revealing_groups,
    remove_comparisons as remove_comparisons,
    remove_summaries as remove_summaries,
)
from .term_reports.term_gate import TermGate as TermGate
from .term_reports.term_hiding import hide_terms as hide_terms
from .term_reports.writing import build_term_release_file as build_term_release_file
from .terms.contents import (
    CategoryAnswers as CategoryAnswers,
    CourseReport as CourseReport,
    FollowUpRule as FollowUpRule,
    GroupSummary as GroupSummary,
    LastRun as LastRun,
    NumberAnswers as NumberAnswers,
    OfferingOutline as OfferingOutline,
    ReleasedQuestion as ReleasedQuestion,
    ReleasedScale as ReleasedScale,
    ScaleResult as ScaleResult,
    SimilarOfferings as SimilarOfferings,
    SummaryScore as SummaryScore,
    TeacherReport as TeacherReport,
    TeacherScale as TeacherScale,
    TermMetadata as TermMetadata,
    TermRecord as TermRecord,
    TrendPoint as TrendPoint,
)
from .terms.disclosure import TermDisclosure as TermDisclosure
from .terms.dossier import Dossier as Dossier, DossierTerm as DossierTerm, build_dossier as build_dossier
from .terms.preview import TermPreview as TermPreview, WithheldResult as WithheldResult
from .terms.term_file import TermReleaseFile as TermReleaseFile
