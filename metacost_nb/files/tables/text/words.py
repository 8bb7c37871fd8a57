from metacost_nb.files.tables.spelling import Spellings as Spellings
from metacost_nb.files.tables.spelling import defused as defused
from metacost_nb.files.tables.spelling import tidy as tidy
