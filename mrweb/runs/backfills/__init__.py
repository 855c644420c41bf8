"""Running a workflow for each date of a range."""
