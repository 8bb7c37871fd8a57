from metacost_nb.common.wording import misspelt as misspelt
from metacost_nb.common.wording import respelt as respelt
