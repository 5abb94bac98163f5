"""A model behind HTTP. Nothing here imports torch: a command hands it a pipeline."""
