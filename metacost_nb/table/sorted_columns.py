from metacost_nb.table.ranks import MISSING as MISSING
from metacost_nb.table.ranks import RISES as RISES
from metacost_nb.table.ranks import ROW_SHIFT as ROW_SHIFT
