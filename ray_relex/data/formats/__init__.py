"""One module per file format. Each yields `Raw` rows; `data.records` validates them."""
