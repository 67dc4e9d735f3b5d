from .answers import Answers as Answers, Power as Power
from .questions import Contrast as Contrast, PowerPlan as PowerPlan, Topic as Topic
from .reference_levels import sort_levels as sort_levels
