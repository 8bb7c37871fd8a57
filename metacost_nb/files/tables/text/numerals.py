from metacost_nb.files.tables.spelling import mark_shown_by as mark_shown_by
from metacost_nb.files.tables.spelling import parse as parse
