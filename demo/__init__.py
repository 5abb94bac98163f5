"""The demo page. A Space runs this folder without the package, so it imports nothing else from it."""
