"""One file in `versions` for each format of the ledger."""
