"""The amn-ner command."""
