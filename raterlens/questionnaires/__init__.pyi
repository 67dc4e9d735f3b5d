from .answers import (
    DIRECTION_KEY as DIRECTION_KEY,
    Difference as Difference,
    DifferenceChoice as DifferenceChoice,
    Name as Name,
    QuestionEdit as QuestionEdit,
    QuestionnaireAnswers as QuestionnaireAnswers,
    Text as Text,
)
from .catalog import (
    Catalog as Catalog,
    Question as Question,
    Questionnaire as Questionnaire,
    QuestionnaireVersion as QuestionnaireVersion,
    list_question_names as list_question_names,
)
from .file_questions import ProposedQuestion as ProposedQuestion
from .recognition import (
    Recognition as Recognition,
    propose_questionnaire as propose_questionnaire,
    recognise_file as recognise_file,
)
