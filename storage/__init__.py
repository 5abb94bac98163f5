"""A model's folder: saving, loading, versions, the card, export and the Hub."""
