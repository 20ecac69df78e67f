"""An archive to time series and a report, with no server."""
