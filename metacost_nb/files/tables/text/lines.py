from metacost_nb.files.tables.decoding import open_text as open_text
