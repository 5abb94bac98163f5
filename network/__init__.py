"""The layers and encoders, in torch."""
