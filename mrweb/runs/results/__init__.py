"""An output's rows: as pages, as a chart, and as one file."""
