"""The labelling page. The user's labels file is the truth, and the model follows it in the background."""
