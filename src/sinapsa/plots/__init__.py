"""Pictures of fitted models, drawn on Matplotlib axes."""
