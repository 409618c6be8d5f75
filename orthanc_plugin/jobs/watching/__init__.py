"""Keeping the ledger and Orthanc in step. Only the leading worker does this."""
