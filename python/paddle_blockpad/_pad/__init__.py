"""The ZeroPad layers, and constant padding through F.pad."""
