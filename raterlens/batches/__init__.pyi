from .files import (
    MAX_BATCH_FILES as MAX_BATCH_FILES,
    MAX_BATCH_MEGABYTES as MAX_BATCH_MEGABYTES,
    BatchFile as BatchFile,
    expand_files as expand_files,
)
from .list_tables import (
    STAFF_HEADERS as STAFF_HEADERS,
    ListRow as ListRow,
    read_list_rows as read_list_rows,
    resolve_alias as resolve_alias,
)
from .lists import read_course_list as read_course_list, read_staff_list as read_staff_list
from .people.staff_index import share_name_part as share_name_part
from .records import (
    CourseEntry as CourseEntry,
    IdentityDecisions as IdentityDecisions,
    KnownRecords as KnownRecords,
    StaffEntry as StaffEntry,
)
from .records_directory.contents import Records as Records, select_comments as select_comments
from .records_directory.storage import (
    import_files as import_files,
    load_records as load_records,
    save_records as save_records,
)
from .review import review_batch as review_batch
from .review_types import (
    BatchAnswers as BatchAnswers,
    BatchChoice as BatchChoice,
    BatchQuestion as BatchQuestion,
    BatchResult as BatchResult,
    BatchReview as BatchReview,
    FileAnswers as FileAnswers,
    FileReview as FileReview,
    ImportedBatch as ImportedBatch,
    ImportedExport as ImportedExport,
    PersonReview as PersonReview,
    TermReview as TermReview,
)
