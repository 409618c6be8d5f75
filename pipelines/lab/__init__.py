"""Making and measuring the models. Nothing here runs in a job."""
