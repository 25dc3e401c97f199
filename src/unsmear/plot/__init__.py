"""mplhep figures and the report page."""
