"""The page, figures and plots that both reports share."""
