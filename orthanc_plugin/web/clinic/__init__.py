"""The pages for clinicians: the worklist, a result, and its review."""
