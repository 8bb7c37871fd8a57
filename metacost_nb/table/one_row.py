from metacost_nb.table.schema import row_reader as row_reader
