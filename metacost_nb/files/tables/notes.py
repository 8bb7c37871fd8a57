from metacost_nb.files.tables.options import naming_flags as naming_flags
